"""Making a truth in GRIT's layout, and its public samples, from other data sets."""
