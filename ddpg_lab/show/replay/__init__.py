"""Watching actors: as a page, as an animation, or live. `controls` holds the notebook's cells."""

from .episode import FORMATS, MAX_ACTORS, MAX_ARMS, Replay, check_format
from .recording import Recording, record

__all__ = ["FORMATS", "MAX_ACTORS", "MAX_ARMS", "Recording", "Replay", "check_format", "record"]
