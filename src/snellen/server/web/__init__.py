"""The HTTP side of the server: pages, the JSON API and their guards."""
