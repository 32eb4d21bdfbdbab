# Swap a part with features@features.audio=is09, or drop it with features.text=null.
defaults:
  - speech@audio
  - aligned_face@visual
  - text@text
  - _self_

_target_: omg.features.joined.Joined
text:
  needs_transcripts: true
