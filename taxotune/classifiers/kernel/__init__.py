"""Kernel ridge regression over sentence vectors and TF-IDF together."""
