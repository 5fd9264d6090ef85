"""R syntax: the lexer, parser and deparser that formulas and scripts share."""
