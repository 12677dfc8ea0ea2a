"""The interface that the course's notebooks use."""
