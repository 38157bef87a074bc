"""Scored hits and misses by class: what detection and human-object interaction have in common."""
