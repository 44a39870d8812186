"""`shrink`: one small network that does a fitted model's job."""
