"""How a shape is found: by pruning, growth and search."""
