"""Encoders as ONNX graphs, for training and export alike. Only making one needs torch."""
