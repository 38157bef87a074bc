"""Pure array functions. They trust their inputs and know nothing of files or benchmarks."""
