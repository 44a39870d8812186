"""Compiled arithmetic: vectors, matrix tiles, the forward pass, backpropagation, updates."""
