"""Backends: tensors in, tensors out. Each knows one runtime, and nothing of detections."""
