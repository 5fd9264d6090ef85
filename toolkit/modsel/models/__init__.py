"""Linear and generalised linear models, their tests and their diagnostics."""
