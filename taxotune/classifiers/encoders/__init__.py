"""Sentence vectors from a pretrained encoder, for every family that uses them."""
