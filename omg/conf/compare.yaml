defaults:
  - common
  - _self_

runs: ??? # two ids
