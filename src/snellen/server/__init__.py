"""Hosting: hidden test sets and leaderboards for any benchmark. Nothing here is public API."""
