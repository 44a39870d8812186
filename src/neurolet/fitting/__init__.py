"""One way to fit: `fit(dataset, config)`, for frames, files, batches and clusters."""
