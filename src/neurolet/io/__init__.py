"""From a file to a frame, and what a cell or a column means."""
