_target_: omg.features.acoustic.summary.AcousticStatistics
sample_rate: 8000
window: 200
hop: 80
