"""Running a detector on images: preprocessing, heads, class names and the results file."""
