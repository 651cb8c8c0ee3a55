"""Makes Calvaria's models: their data, their training and their ONNX files."""
