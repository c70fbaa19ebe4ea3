format: 2
family: ridge
params:
  decoding: level
  metadata_weight: 1.0
  tokens: all
  stop_words: 0
  idf: true
  word_ngrams: 1
  char_ngrams: 4
  char_weight: 0.0
  sublinear_tf: true
  min_df: 1
  blend: 0.09192150654730169
  C: 0.1620743330739638
  strategy: local
threads: 2
highlights:
  cut: 0.5
metric: micro_f1
seed: 0
sweep: ..
validation_score: 0.9052631578947369
decoder:
  calibration:
  - - 2.2020432077095298
  rarity: 0.0
  level_weights:
  - 1.0
  - 1.0
  thresholds:
  - 0.5
  label_thresholds: {}
  count_model: []
  descend: 0
decoder_fitted_for: 1364098293
