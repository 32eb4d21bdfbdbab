_target_: omg.fusion.mean.Mean
metric: ${either:${metric},ccc}
leave_out: { arousal: [], valence: [] }
only: { arousal: [], valence: [] } # empty is all
