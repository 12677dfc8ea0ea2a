"""The built-in simulator: its physics, its Gymnasium environments, and its symmetries."""
