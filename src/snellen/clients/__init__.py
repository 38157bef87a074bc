"""Outside services: chat endpoints and downloads."""
