# An ensemble of svm, svm: this member, and those under other_members.
format: 2
family: svm
params:
  decoding: level
  metadata_weight: 1.0
  tokens: all
  stop_words: 0
  idf: true
  word_ngrams: 2
  char_ngrams: 4
  char_weight: 0.0
  sublinear_tf: true
  min_df: 1
  blend: 0.0
  C: 1.0
  strategy: flat
  balance: 0.0
threads: 1
highlights:
  cut: 0.5
weight: 0.5666918768051314
calibration:
- - 2.4626121994426047
other_members:
- family: svm
  params:
    decoding: level
    metadata_weight: 1.0
    tokens: all
    stop_words: 0
    idf: true
    word_ngrams: 2
    char_ngrams: 4
    char_weight: 1.0
    sublinear_tf: true
    min_df: 1
    blend: 0.0
    C: 1.0
    strategy: flat
    balance: 0.0
  threads: 1
  highlights:
    cut: 0.5
  weight: 0.4333081231948685
  calibration:
  - - 1.06896759354185
metric: micro_f1
seed: 0
sweep: ..
validation_score: 1.0
decoder:
  calibration:
  - - 5.866996973020596
  rarity: 0.0
  level_weights:
  - 1.0
  thresholds:
  - 0.5
  label_thresholds: {}
  count_model: []
  descend: 0
decoder_fitted_for: 1742855063
