"""Safe, tolerant reading and atomic writing of files."""
