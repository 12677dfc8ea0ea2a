"""The checks under the blanks of `exercises/Write_DDPG.ipynb`.

Each takes one answer, and brings whatever else it needs, so that one mistake costs one mark.
"""

from .equations import check_actor_loss, check_critic_loss, check_soft_update, check_td_target
from .memory import check_buffer, check_noise
from .networks import check_actor, check_critic

__all__ = [
    "check_actor",
    "check_actor_loss",
    "check_buffer",
    "check_critic",
    "check_critic_loss",
    "check_noise",
    "check_soft_update",
    "check_td_target",
]
