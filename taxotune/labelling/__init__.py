"""Improving the data: label errors, and active learning to choose what to label next."""
