_target_: omg.features.codebooks.encoded.Encoded
descriptors:
  _target_: omg.features.sound.mfcc.Mfcc
codebook:
  _target_: omg.features.codebooks.fisher.Fisher
  components: 8
  halve: false
sample_size: 100000
sample_clips: 200
seed: 0
