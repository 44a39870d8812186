"""Compiled arithmetic. Read `in_numpy.py` first: it is the same algorithm in 40 lines."""
