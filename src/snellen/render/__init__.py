"""Tables, plots and pictures as text, Markdown, LaTeX, CSV, SVG and HTML."""
