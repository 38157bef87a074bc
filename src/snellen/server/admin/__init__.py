"""What an organiser does: start a server, check it, list what it holds, and export it."""
