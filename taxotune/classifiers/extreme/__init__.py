"""Extreme multi-label classification: time and memory do not grow with rows times labels."""
