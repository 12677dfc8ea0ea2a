"""The learners and options beyond the lesson."""
