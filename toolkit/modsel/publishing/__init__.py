"""The Quarto wrapper, the handouts and reports."""
