"""Texts and labels: readers, the taxonomy, splits."""
