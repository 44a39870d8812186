"""A fitted model, as data that needs no scikit-learn."""
