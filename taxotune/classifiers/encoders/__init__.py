"""Pretrained encoders: loading them, tokenizing for them, and their sentence vectors."""
