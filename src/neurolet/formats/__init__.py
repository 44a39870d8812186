"""Models in files: our own format, ONNX, C, and other libraries' networks."""
