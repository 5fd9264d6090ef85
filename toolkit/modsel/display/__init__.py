"""R's number formats, text, HTML and plots. Knows tables and arrays, not models."""
