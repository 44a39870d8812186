"""Fitting a forecaster."""
