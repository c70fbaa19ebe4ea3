"""Networks as ONNX graphs: making them needs torch, and running them does not."""
