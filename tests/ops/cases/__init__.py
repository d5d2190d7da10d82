"""One module per family of operators, each with a list named CASES; see table.py."""
