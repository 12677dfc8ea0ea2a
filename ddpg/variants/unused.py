"""The settings that have no effect on a run."""

from ..agent import Agent
from ..learner import Learner
from ..settings.loading import defaults_for
from ..settings.schema import SECTIONS, EnvParams, Settings
from .ppo import PPO

_UPDATE_KEYS = {"updates_per_step", "late_after", "late_updates"}


def unused_keys(learner: Learner, settings: Settings) -> set[str]:
    """By what the learner has read so far. It reads most keys only when it makes an update."""
    used = {"algorithm", *vars(learner.params)}
    if isinstance(learner, Agent):  # these choose its classes
        used |= {"mirror", "twin_critics", "target_noise", "warmup_steps", "fast_update"}
        used |= {"relabel", "noise_half_life"}
    if "ou_theta" in used and settings.agent_params.noise == "ou":
        used.add("noise")
    if learner.inputs not in learner.actor.modules():
        used -= {"hand_to_goal", "scale_inputs"}
    if not isinstance(learner, Agent | PPO):
        used.discard("scale_inputs")
    unused = SECTIONS["agent_params"].model_fields.keys() - used
    if "noise_sigma" in unused:
        unused |= {"noise_decay", "noise_floor", "noise_half_life"}
    if not isinstance(learner, Agent):
        unused |= _UPDATE_KEYS
    if settings.trainer_params.solved_score is None:
        unused.add("stop_when_solved")
    return unused | unused_by_environment(settings.env_params)


def unused_by_environment(params: EnvParams) -> set[str]:
    if params.unity:
        return {"arms"}
    return {"window", "real_time"} | ({"goal_size", "goal_speed"} if params.gym_id else set())


def asked_in_vain(settings: Settings, unused: set[str]) -> list[str]:
    """Of the unused keys, those that were changed, other than to switch something off."""
    values, usual = settings.flat(), defaults_for(settings)
    return [k for k, v in values.items() if k in unused and v != usual[k] and v is not False]


def likely_unused(settings: Settings) -> set[str]:
    """For a run whose record does not say: one of format 1, or one that has made no update."""
    p, unused = settings.agent_params, unused_by_environment(settings.env_params)
    ppo_keys = {"rollout_steps", "epochs", "gae_lambda", "clip_range", "max_grad_norm"}
    if p.algorithm == "ppo":
        shared = {"algorithm", "gamma", "actor_lr", "critic_lr", "weight_decay", "batch_size"}
        shared |= {"actor_layers", "critic_layers", "norm", "activation", "reward_scale"}
        shared |= {"scale_inputs", "hand_to_goal", "fast_update"}
        unused |= SECTIONS["agent_params"].model_fields.keys() - shared - ppo_keys
        unused |= {"noise_decay", "noise_floor", *_UPDATE_KEYS}
    else:
        unused |= ppo_keys
        unused |= {"ou_theta", "ou_dt"} if p.noise != "ou" else set()
        unused |= {"noise_sigma", "noise_decay", "noise_floor"} if p.noise == "none" else set()
        unused |= set() if p.target_noise else {"target_noise_clip"}
        unused |= set() if p.warmup_steps else {"warmup_updates"}
        unused |= set() if p.relabel else {"relabel_spread"}
    return unused | ({"hand_to_goal"} if settings.env_params.gym_id else set())
