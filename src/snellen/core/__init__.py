"""What every layer shares: errors, evidence, options and the benchmark contract."""
