"""Export to ONNX: making a model that needs no torch, and the learners that then run it."""
