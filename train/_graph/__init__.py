"""Writes a trained model as an ONNX graph."""
