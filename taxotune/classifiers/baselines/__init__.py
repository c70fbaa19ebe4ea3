"""Families on TF-IDF: features x learner x hierarchy strategy."""
