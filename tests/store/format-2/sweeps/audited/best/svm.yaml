format: 2
family: svm
params:
  decoding: level
  metadata_weight: 1.0
  tokens: all
  stop_words: 0
  idf: true
  word_ngrams: 1
  char_ngrams: 5
  char_weight: 0.0
  sublinear_tf: true
  min_df: 1
  blend: 0.5
  C: 0.67
  strategy: flat
  balance: 0.3
threads: 1
highlights:
  cut: 0.5
metric: micro_f1
seed: 0
sweep: ..
validation_score: 0.9183673469387755
decoder:
  calibration:
  - - 1.3797200084615833
  rarity: 0.0
  level_weights:
  - 1.0
  - 1.0
  thresholds:
  - 0.5
  label_thresholds: {}
  count_model: []
  descend: 0
decoder_fitted_for: 1241505618
