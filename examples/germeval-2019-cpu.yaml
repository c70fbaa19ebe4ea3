# A second --preset, after germeval-2019.yaml. It cuts the networks down to what a CPU can train.
encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
space:
  dfki-slt: {max_length: 64, trained_layers: 0.08, epochs: 3}
  ericsson-research: {max_length: 96, layers: 1, epochs: 10}
  averbis: {max_length: 96, epochs: 8}
  comtravo-ds: {max_length: 96, epochs: 6}
