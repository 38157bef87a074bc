"""Models to predictions. Nothing here scores."""
