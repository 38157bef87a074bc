"""Detectors in the .tflite format, run on LiteRT."""
