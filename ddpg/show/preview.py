"""What the notebook's settings would train, so that its lesson can say what applies to them."""

from IPython.display import Markdown

from ..agent import Agent
from ..noise import GaussianNoise, OUNoise
from ..own.adapter import Adapter
from ..own.edits import edits
from ..own.loading import Named, resolve
from ..resolving import opened
from ..runs.origin import stock_name
from ..settings.loading import load_settings
from ..settings.schema import Settings
from ..support.figures import Plot
from ..support.machine import check_device
from ..support.tables import escaped
from ..variants.fast import why_not
from ..variants.noises import ParameterNoise
from ..variants.table import make_learner, options
from .plots import noise_traces
from .report.sections import own_hyperparameters
from .text import differences, source


class Preview:
    """An untrained learner and its task. Nothing is saved."""

    def __init__(self, settings: Settings, learner: Named = None) -> None:
        own = resolve(learner)
        check_device(settings.general_params.device)
        with opened(settings, own) as (self.settings, _, self.task):
            self.agent = make_learner(self.settings, self.task, own)
        self.name = own.__name__ if own else stock_name(self.settings.agent_params)

    def _repr_markdown_(self) -> str:
        target = self.settings.trainer_params.solved_score
        testing = self.settings.general_params.mode == "test"
        sentences = [
            f"Your settings {'would train' if testing else 'train'} **{escaped(self.name)}** on: "
            f"**{escaped(self.task.name)}**.",
            "No score counts as solved." if target is None else f"The target is {target:g}.",
            "Their mode is test, so nothing trains: sections 4 and 5 play the checkpoint."
            * testing,
            "The prose below describes the Reacher; the outputs are your task's."
            * (not self.task.offers.scene),
            "They set fast_update, so a faster copy of section 2's update trains in its place."
            * (
                self.settings.agent_params.fast_update
                and isinstance(self.agent, Agent)
                and not why_not(self.agent, edits())
            ),
            "It is not built on DDPG, so it has none of the noise, replay and targets of section 2."
            * (not isinstance(self.agent, Agent | Adapter)),
            "It is your own code that trains, by its own hyperparameters, and not section 2's."
            * isinstance(self.agent, Adapter),
        ]
        return " ".join(filter(None, sentences))

    def noise(self) -> Plot | Markdown:
        """The learner's noise beside that of `classic`, or else how it explores."""
        if isinstance(self.agent, Adapter):
            return Markdown("*Your agent brings its own noise: `ddpg.check(LEARNER)` measures it.*")
        noise = getattr(self.agent, "noise", None)
        if isinstance(noise, ParameterNoise):
            return Markdown("*Your noise is on the actor's weights, so it has no trace to draw.*")
        if not isinstance(noise, GaussianNoise) or not noise.sigma:
            return Markdown(f"*Your {escaped(self.name)} adds no such noise to its actions.*")
        p = load_settings(preset="classic").agent_params
        named = {
            "classic": OUNoise(noise.shape, p.noise_sigma, p.ou_theta, p.ou_dt),
            "yours": noise,
        }
        return noise_traces({f"{k}: {_described(each)}": each for k, each in named.items()})

    def beyond_the_lesson(self) -> Markdown:
        """The source of what the settings add to `Agent`, or put in its place."""
        kinds: list[object] = [
            kind for kind in type(self.agent).__mro__ if kind not in Agent.__mro__
        ]
        if isinstance(self.agent, Adapter):
            kinds = [type(self.agent).maker]
        if isinstance(self.agent, Agent):
            kinds += options(self.settings.agent_params)
        if not kinds:
            return Markdown("*Your settings add nothing to this.*")
        how = "add this to it" if isinstance(self.agent, Agent) else "run this in its place"
        return Markdown(f"Your settings {how}:\n\n{source(*kinds).data}")

    def recipe(self) -> Markdown:
        if isinstance(self.agent, Adapter):
            return Markdown(own_hyperparameters(self.agent.described()))
        return differences(classic=load_settings(preset="classic"), yours=self.settings)


def _described(noise: GaussianNoise) -> str:
    if isinstance(noise, OUNoise):
        return f"OU noise\nspread {noise.spread:.2f}, memory {noise.correlation_time:.1f} steps"
    return f"{type(noise).__name__}\nsigma {noise.sigma:g}"
