format: 1
family: knn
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
  neighbours: 20
  sharpness: 2.0
metric: micro_f1
seed: 0
threads: 1
sweep: ..
decoder:
  calibration:
  - - 0.9776375889778137
    - -0.08351977914571762
    - 0.0
    - 0.05432066321372986
    - 0.04066361114382744
  - - 2.524143695831299
    - -0.6570538878440857
    - -0.3414989113807678
    - -1.4518564939498901
    - 0.9766891598701477
  rarity: 0.0
  level_weights: []
  thresholds:
  - 0.35
  label_thresholds: {}
  count_model: []
  descend: 0
decoder_fitted_for: 1440424818
