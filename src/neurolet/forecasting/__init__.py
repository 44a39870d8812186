"""Forecasting and simulation: networks that read their own earlier outputs."""
