# Systems after those in Remus, Aly and Biemann (2019), "GermEval 2019 Task 1: Hierarchical
# Classification of Blurbs". docs/presets.md says where each departs from its original.
#
#   taxotune sweep train.txt --preset examples/germeval-2019.yaml --out run \
#     --test dev.txt --metadata authors --metadata isbn --metadata published \
#     --word-vectors cc.de.300.vec.gz --metadata-vectors authors.vec
#
# All but --out may be left out. Only dfki-slt and fosil-hsmw read the metadata.
# On a CPU, add --preset examples/germeval-2019-cpu.yaml.
format: 1
encoder: google-bert/bert-base-multilingual-cased
ensemble: false

systems:
  organisers-baseline:
    family: svm
    space:
      <<: &words
        {metadata_weight: 0, tokens: words, char_weight: 0, char_ngrams: 5, strategy: flat, blend: 0}
      word_ngrams: 2
      stop_words: 100
      idf: false
      sublinear_tf: false
      decoding: fixed
    start: {C: 1}

  organisers-contender:
    family: capsule
    space: {metadata_weight: 0, max_length: 100, min_count: 2}
    start:
      primary_capsules: 100
      window: 50
      primary_size: 8
      class_size: 8
      learning_rate: 0.002
      epochs: 10
      decoding: global

  ericsson-research:
    family: conv-seq2seq
    space: {metadata_weight: 0, rare_labels: oversample}

  twistbytes:
    family: svm
    space: {metadata_weight: 0, strategy: local, decoding: cardinality}

  dfki-slt:
    family: bert
    space: {head: flat, decoding: global}

  averbis:
    family: cnn
    space: {metadata_weight: 0, strategy: flat, head: flat, decoding: global}

  comtravo-ds:
    family: cnn
    space: {metadata_weight: 0, strategy: local, head: conditional}
    start: {filters: 64}

  raghavan:
    family: svm
    space: {<<: *words, tokens: pieces, word_ngrams: 2, decoding: count}

  fosil-hsmw:
    family: svm-chain

  hshl:
    family: logistic
    space: {<<: *words, naive_bayes: true, word_ngrams: 1, decoding: global}

  huiu:
    family: svm
    space: {<<: *words, idf: false, decoding: global}
