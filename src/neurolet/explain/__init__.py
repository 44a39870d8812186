"""Questioning a fitted model: intervals, importance, contributions, range and threshold."""
