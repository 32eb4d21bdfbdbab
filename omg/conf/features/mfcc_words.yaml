_target_: omg.features.codebooks.encoded.Encoded
descriptors:
  _target_: omg.features.sound.mfcc.Mfcc
codebook:
  _target_: omg.features.codebooks.words.Words
  words: 1024
  nearest: 5
  softness: 0.5
sample_size: 100000
sample_clips: 200
seed: 0
