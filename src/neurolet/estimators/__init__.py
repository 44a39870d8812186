"""The scikit-learn face: the default recipe, the ensemble, and what can be done with one."""
