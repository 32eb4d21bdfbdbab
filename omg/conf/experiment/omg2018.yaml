# @package _global_
# Cui et al. 2018, "OMG - Emotion Challenge Solution".
defaults:
  - override /fusion: smlr

members: [face_mlp, frame_mlp, frame_lstm, audio_svr]
frames_per_second: null
