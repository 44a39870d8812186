"""Fitting past memory: from files, batch by batch, and from a checkpoint."""
