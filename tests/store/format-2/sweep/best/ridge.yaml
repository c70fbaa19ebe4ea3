format: 2
family: ridge
params:
  decoding: level
  metadata_weight: 1.0
  tokens: all
  stop_words: 0
  idf: true
  word_ngrams: 2
  char_ngrams: 5
  char_weight: 0.5
  sublinear_tf: true
  min_df: 1
  blend: 0.5
  C: 1.0
  strategy: flat
threads: 1
highlights:
  cut: 0.5
metric: micro_f1
seed: 0
sweep: ..
validation_score: 0.9025641025641026
decoder:
  calibration:
  - - 1.2798102845211758
  rarity: 0.0
  level_weights:
  - 1.0
  - 1.0
  thresholds:
  - 0.5
  label_thresholds: {}
  count_model: []
  descend: 0
decoder_fitted_for: 2956121834
