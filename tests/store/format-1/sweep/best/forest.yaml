format: 1
family: forest
params:
  decoding: level
  metadata_weight: 1.0
  tokens: all
  word_ngrams: 1
  char_ngrams: 5
  char_weight: 0.0
  sublinear_tf: true
  min_df: 1
  blend: 0.0
  trees: 5
  min_leaf: 2
  feature_factor: 1.0
metric: micro_f1
seed: 0
threads: 1
sweep: ..
decoder:
  calibration:
  - - 0.3084522783756256
    - -0.019467856734991074
    - 0.0
    - 0.8544583320617676
    - -0.15696023404598236
  - - 1.0682679414749146
    - -0.31404998898506165
    - 0.2357773631811142
    - 0.290428102016449
    - 0.016970019787549973
  rarity: 0.0
  level_weights: []
  thresholds:
  - 0.45
  - 0.3
  label_thresholds: {}
  count_model: []
  descend: 0
decoder_fitted_for: 3188211726
