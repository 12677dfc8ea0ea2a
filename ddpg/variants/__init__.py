"""Other algorithms, and options for any agent. `table` makes the learner that settings ask for."""
