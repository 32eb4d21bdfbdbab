defaults:
  - common
  - _self_

targets: null # all that the run predicts
run: latest
input: ??? # a media file, a folder or a manifest
output: predictions.csv
table: null # precomputed features of the input, for a run that uses such
per_second: null # true or false; by default as the run was trained
trust: false # allow a model that runs classes from outside omg
