"""Matches boxes, masks and poses by one `Protocol`. It knows no files and no benchmark."""
