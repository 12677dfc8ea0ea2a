"""The update of the lesson, derived by hand for speed. A student can skip this folder."""
