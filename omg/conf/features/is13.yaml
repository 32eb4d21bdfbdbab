_target_: omg.features.sound.smile.OpenSmile
feature_set: IS13
sample_rate: 16000
