"""One module a model: its samples and its loss."""
