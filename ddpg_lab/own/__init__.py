"""A reader's own code: loading it, and telling it from ours."""
