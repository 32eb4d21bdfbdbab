defaults:
  - common
  - _self_

targets: null # all that the run predicts
run: latest
input: ??? # a media file, a folder or a manifest
output: predictions.csv
trust: false # allow a model that runs classes from outside omg
