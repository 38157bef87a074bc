"""What the benchmarks on the detection engine share. It is no benchmark itself."""
