"""HICO-DET: its classes, files, protocols and rules for typing an error."""
