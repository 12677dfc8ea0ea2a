"""Named recipes, as changes to the defaults in `schema.py`."""

from typing import Any

HAND_TO_GOAL = {"hand_to_goal": True, "mirror": False, "buffer_size": 100_000}

CLASSIC: dict[str, Any] = {  # junkwhinger/drlnd_projects
    "episodes": 150,
    "gamma": 0.99,
    "tau": 1e-3,
    "actor_lr": 1e-4,
    "critic_lr": 1e-4,
    "action_layer": 1,
    "mirror": False,
    "buffer_size": 100_000,
    "reward_scale": 1.0,
    "noise_sigma": 0.2,
    "ou_theta": 0.15,
    "ou_dt": 0.01,
    "n_step": 1,
    "tanh_penalty": 0.0,
    "actor_every": 1,
    "lr_decay": 1.0,
    "lr_floor": 0.0,
    "noise_decay": 1.0,
    "noise_floor": 0.0,
    "late_updates": 1.0,
}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "hand-to-goal": HAND_TO_GOAL,
    "classic": CLASSIC,
    "deep-critic": CLASSIC  # SIakovlev/Continuous-Control
    | {
        "episodes": 160,
        "actor_layers": (128, 64),
        "critic_layers": (128, 256, 128, 32),
        "action_layer": 0,
        "batch_size": 1280,  # its author counts whole steps of 20 arms: 64, and 100,000
        "buffer_size": 2_000_000,
        "actor_lr": 1e-3,
        "critic_lr": 2e-3,
        "lr_decay": 0.999,
        "noise_sigma": 0.5,
        "ou_theta": 1.0,
        "noise_decay": 0.995,
    },
    "td3": {"twin_critics": True, "actor_every": 2, "target_noise": 0.2},
    "ppo": {
        "episodes": 120,
        "algorithm": "ppo",
        "scale_inputs": True,
        "hand_to_goal": True,
        "mirror": False,
        "actor_layers": (128, 64),
        "critic_layers": (128, 256, 128, 32),
        "actor_lr": 5e-4,
        "critic_lr": 5e-4,
        "gamma": 0.9,
        "batch_size": 500,
        "lr_decay": 0.98,
    },
    "one-arm": {
        "episodes": 105,
        "arms": 1,
        "mirror": True,
        "hand_to_goal": True,
        "buffer_size": 420_000,  # the whole run: one goal an episode is too few to forget any
        "noise_decay": 0.92,
        "noise_floor": 0.35,
        "late_after": 20,
        "late_updates": 0.2,
    },
    "best": {
        "episodes": 60,
        "arms": 50,
        "hand_to_goal": True,
        "mirror": False,
        "buffer_size": 1_000_000,
        "practice_starts": 20,
        "noise_floor": 0.6,
        "late_updates": 1.0,
        "lr_decay": 0.92,
        "lr_floor": 0.005,
    },
}
