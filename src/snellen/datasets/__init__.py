"""The layouts of detection data, read into records. Nothing here knows a scoring rule."""
