"""Our learners: subclasses of the lesson, and PPO. `table` chooses among them by the settings.

This is the only part of the lab that imports `ddpg`.
"""
