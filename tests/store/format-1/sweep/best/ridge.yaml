format: 1
family: ridge
params:
  decoding: level
  metadata_weight: 1.0
  tokens: all
  word_ngrams: 1
  char_ngrams: 2
  char_weight: 0.5
  sublinear_tf: true
  min_df: 1
  blend: 0.0
  C: 1.0
  strategy: flat
metric: micro_f1
seed: 0
threads: 1
sweep: ..
decoder:
  calibration:
  - - 0.612855076789856
    - -0.18489326536655426
    - 0.0
    - 0.29391101002693176
    - 0.19016851484775543
  - - 1.9235693216323853
    - -1.1117794513702393
    - -0.029943188652396202
    - -0.26775962114334106
    - 0.9882486462593079
  rarity: 0.0
  level_weights: []
  thresholds:
  - 0.7
  - 0.4
  label_thresholds: {}
  count_model: []
  descend: 0
decoder_fitted_for: 420930378
