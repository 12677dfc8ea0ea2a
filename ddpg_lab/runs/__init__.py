"""A run on disk: its folder, its scores and its weights."""
