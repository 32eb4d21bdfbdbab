defaults:
  - common
  - extracting
  - _self_
  - data: demo
  - features: audio
  - regressor: svr
  - model: null

name: null # in MLflow and in fusion; by default the model's, or FEATURES_REGRESSOR
