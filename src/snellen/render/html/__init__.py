"""Blocks and samples as HTML: one offline report, and tables in a notebook."""
