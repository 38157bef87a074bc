"""Asking a vision-language model questions about images."""
