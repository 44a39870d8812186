"""A page that replays training, growth or pruning. `page.py` fills in the other files."""
