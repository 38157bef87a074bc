"""What may be read of a server: entries, standings, downloads and its health."""
