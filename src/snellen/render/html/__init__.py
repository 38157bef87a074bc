"""Blocks and galleries as HTML: one offline report, and tables in a notebook."""
