defaults:
  - svr@svr
  - forest@forest
  - _self_

_target_: omg.models.either.SvrOrForest
metric: ${metric}
