"""Which learner the settings name, and which of them have no effect on it."""

from collections.abc import Iterable

from .loading import defaults_for
from .schema import SECTIONS, AgentParams, EnvParams, Settings

AGENT = set(SECTIONS["agent_params"].model_fields) - {"algorithm"}
PPO_ONLY = {"rollout_steps", "epochs", "gae_lambda", "clip_range", "max_grad_norm"}
DESIGN = {"norm", "activation", "scale_inputs", "hand_to_goal"}
SHARED = DESIGN | {"gamma", "actor_lr", "critic_lr", "weight_decay", "batch_size", "reward_scale"}
SHARED |= {"actor_layers", "critic_layers"}
NOISE = {"noise", "noise_sigma", "ou_theta", "ou_dt", "noise_decay", "noise_floor"}
UPDATES = {"updates_per_step", "rest_at", "late_after", "late_updates"}
RECIPE = AGENT | NOISE | UPDATES | {"algorithm", "lr_decay", "lr_floor"}


def stock_name(p: AgentParams) -> str:
    if p.algorithm == "ppo":
        return "PPO"
    if p.twin_critics:
        return "TD3" if p.target_noise else "DDPG with twin critics"
    return "DDPG with target noise" if p.target_noise else "DDPG"


def unused_keys(settings: Settings) -> set[str]:
    """Those that the stock learner has no use for, with these settings."""
    p, trainer, env = settings.agent_params, settings.trainer_params, settings.env_params
    if p.algorithm == "ppo":
        unused = (AGENT - SHARED - PPO_ONLY) | NOISE | UPDATES
    else:
        unused = set(PPO_ONLY)
        unused |= {"ou_theta", "ou_dt"} if p.noise != "ou" else set()
        unused |= NOISE - {"noise"} | {"noise_half_life"} if p.noise == "none" else set()
        unused |= set() if p.target_noise else {"target_noise_clip"}
        unused |= set() if p.warmup_steps else {"warmup_updates"}
        unused |= set() if p.relabel else {"relabel_spread"}
        if trainer.late_after is not None:
            unused.add("rest_at")
        elif trainer.rest_at is None:
            unused.add("late_updates")
    unused |= {"stop_when_solved"} if trainer.solved_score is None else set()
    return unused | unused_by_environment(env) | ({"hand_to_goal"} if env.gym_id else set())


def unused_by_environment(params: EnvParams) -> set[str]:
    if params.unity:
        return {"arms"}
    return {"window", "real_time"} | ({"goal_size", "goal_speed"} if params.gym_id else set())


def changed_keys(settings: Settings, keys: Iterable[str]) -> list[str]:
    """Of some keys, those that were given a value of their own, other than to switch them off."""
    given, usual, keys = settings.flat(given_only=True), defaults_for(settings), set(keys)
    return [
        k for k, v in given.items() if k in keys and v not in (usual[k], None) and v is not False
    ]
