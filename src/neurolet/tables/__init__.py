"""From files and frames to numbers: reading, column types and the fitted encoder."""
