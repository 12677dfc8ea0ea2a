"""Every setting, the presets, and how a file and flags become checked `Settings`."""
