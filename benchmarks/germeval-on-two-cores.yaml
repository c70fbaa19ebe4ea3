# Cuts the networks of examples/germeval-2019.yaml down to what two cores train in minutes.
encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
metadata: [authors, isbn, published]
space:
  dfki-slt: {max_length: 64, trained_layers: 0.08, epochs: 3}
  ericsson-research: {max_length: 96, layers: 1, epochs: 10}
  averbis: {max_length: 96, epochs: 8}
  comtravo-ds: {max_length: 96, epochs: 6}
