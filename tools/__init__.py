"""Upkeep of the repository. Each module runs as `python -m tools.NAME`, from its top."""
