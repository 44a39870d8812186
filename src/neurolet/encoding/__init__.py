"""From a frame to numbers: the fitted encoder and its feature blocks."""
