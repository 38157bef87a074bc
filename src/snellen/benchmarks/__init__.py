"""One package per benchmark, with its readers, protocols and diagnosis."""
