"""Intervals, slices, comparisons and gates, written once on evidence and weights."""
