# The comparison of Luo et al. (2020), "Attention Mechanism with BERT for Content Annotation and
# Categorization of Pregnancy-Related Questions on a Community Q&A Site". See docs/presets.md.
#
#   taxotune sweep questions.csv --preset examples/luo-2020.yaml --out run
#
# On a CPU, add --encoder sentence-transformers/all-MiniLM-L6-v2.
format: 1
test_share: 0.25
encoder: google-bert/bert-base-uncased
ensemble: false

systems:
  # The paper tuned these five and gives no values but the 512, so they start at scikit-learn's.
  lr:
    family: logistic
    space: &tfidf {tokens: words, char_weight: 0, char_ngrams: 5}
    start: {word_ngrams: 1, sublinear_tf: false, C: 1}
  rf:
    family: forest
    space: *tfidf
    start: {word_ngrams: 1, sublinear_tf: false, trees: 100, min_leaf: 1}
  svm:
    family: svm
    space: *tfidf
    start: {word_ngrams: 1, sublinear_tf: false, C: 1}
  knn:
    family: knn
    space: *tfidf
    start: {word_ngrams: 1, sublinear_tf: false, neighbours: 5, sharpness: 0}
  dnn:
    family: mlp
    space: {<<: *tfidf, hidden: 512, head: flat}
    start: {word_ngrams: 1, sublinear_tf: false}

  bert:
    family: bert
    space: {head: flat, head_start: random, pooling: cls}
    start: &fine-tuning
      epochs: 5
      batch_size: 16
      learning_rate: 2e-5
      head_learning_rate: 2e-5
      train_word_vectors: true
      trained_layers: 1.0
  bert-attention:
    family: bert-attention
    space: {head: flat, head_start: random}
    start: *fine-tuning
