"""The scikit-learn face: thin classes around a `FittedModel`, and the functions that make them."""
