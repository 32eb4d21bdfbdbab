defaults:
  - attention
  - _self_

_target_: omg.models.multimodal.Multimodal
modality_dropout: 0.3
