defaults:
  - selector: rrelieff
  - _self_

_target_: omg.models.svr.Svr
clip_percentile: 2
most_counts: 100
C: [0.25, 0.5, 1, 2, 4]
gamma: [0.25, 0.5, 1, 2, 4]
epsilon: 0.1
