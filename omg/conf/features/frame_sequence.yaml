_target_: omg.features.frames.FrameSequence
network: ${either:${backbone},inception_v3.tv_in1k}
weights: null
size: null
pooling: mean
length: 20
