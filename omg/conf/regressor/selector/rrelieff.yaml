_target_: omg.models.selection.RReliefF
neighbors: 10
sigma: 50
