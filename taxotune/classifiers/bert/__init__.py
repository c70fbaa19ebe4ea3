"""BERT-Attention, `bert`, `embedding` and `mlp`, and the training loop of every torch family."""
