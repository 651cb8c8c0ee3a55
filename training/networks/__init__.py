"""Every network, defined once. The product reads them as ONNX graphs."""
