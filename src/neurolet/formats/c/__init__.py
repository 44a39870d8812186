"""Export to C99: in floating point, or with integers only."""
