"""Feedforward neural networks for tables."""
