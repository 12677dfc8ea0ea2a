"""What was left unsaid in format 1, where it has changed since. A stored study still means this."""

from typing import Any

from .presets import CLASSIC, HAND_TO_GOAL, PRESETS

DEFAULTS = HAND_TO_GOAL | {"solved_score": 30.0}
_CLASSIC = CLASSIC | {"hand_to_goal": False}
OLD_PRESETS: dict[str, dict[str, Any]] = PRESETS | {
    "classic": _CLASSIC,
    "deep-critic": _CLASSIC
    | {
        "episodes": 200,
        "actor_layers": (128, 64),
        "critic_layers": (128, 256, 128, 32),
        "action_layer": 0,
        "batch_size": 64,
        "actor_lr": 1e-3,
        "critic_lr": 2e-3,
        "lr_decay": 0.999,
        "noise_sigma": 0.5,
        "ou_theta": 1.0,
        "noise_decay": 0.995,
        "tanh_penalty": 1e-3,
    },
}
# At their defaults, keys that came later are left out of the name of a study's folder.
KEYS = frozenset(
    """mode episodes seed device checkpoint algorithm gamma tau actor_lr critic_lr actor_layers
    critic_layers action_layer norm scale_inputs hand_to_goal reward_scale noise noise_sigma
    ou_theta ou_dt buffer_size batch_size mirror n_step tanh_penalty actor_every twin_critics
    target_noise target_noise_clip fast_update rollout_steps epochs gae_lambda clip_range
    max_grad_norm out solved_score stop_when_solved lr_decay lr_floor noise_decay noise_floor
    updates_per_step late_after late_updates practice_starts unity gym_id arms goal_size goal_speed
    window real_time""".split()  # noqa: SIM905
)
