import json
import pickle
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import SHIPPED, learner_for, trained
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from benchmarks.fidelity import layered_policy
from ddpg import UserError, evaluate, load_actor
from ddpg.runs.foreign.layers import ACTIVATIONS

STATES = np.random.default_rng(0).normal(size=(9, 33)).astype(np.float32)


@pytest.mark.parametrize("name", ["1jsingh", "DougTrajano", "EdgarMaucourant", "z33bs"])
def test_course_actors_score_as_their_converted_twins(reference, name):
    index = json.loads((reference / "policies" / "index.json").read_text())
    entry = next(entry for entry in index if entry["file"] == f"{name}.npz")
    actor, twin = (
        load_actor(reference / "checkpoints" / f"{name}_actor.pth"),
        layered_policy(reference, entry),
    )
    np.testing.assert_allclose(actor(STATES), twin(STATES), atol=1e-4)
    result, error = evaluate(actor, arms=100), entry["arm_sd"] * np.sqrt(2 / 100)
    assert result.score == pytest.approx(evaluate(twin, arms=100).score, abs=3 * error)
    assert "assuming ReLU" in result.note


@pytest.mark.parametrize("name", ["DougTrajano", "z33bs"])
def test_course_critics_are_named(reference, name):
    with pytest.raises(UserError, match="holds a critic"):
        evaluate(reference / "checkpoints" / f"{name}_critic.pth")


def course_actor(widths, normed, activation="relu", side="before"):
    """A network, and its modules under the names that course solutions give them."""
    torch.manual_seed(0)
    stages, named, sizes = [], {}, [33, *widths, 4]
    for k, size in enumerate(sizes[:-1]):
        between = [ACTIVATIONS[activation]()] if k else []
        if k in normed:
            norm = named[f"bn{k}"] = nn.BatchNorm1d(size)
            for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                nn.init.uniform_(tensor, 0.5, 1.5)
            between.insert(0 if side == "before" else 1, norm)
        named[f"fc{k + 1}"] = nn.Linear(size, sizes[k + 1])
        stages += [*between, named[f"fc{k + 1}"]]
    return nn.Sequential(*stages, nn.Tanh()).eval(), named


def assert_opens_as(network, content, path, old=False, **assumptions):
    torch.save(content, path, _use_new_zipfile_serialization=not old)
    expected = network(torch.tensor(STATES)).detach().numpy()
    np.testing.assert_allclose(load_actor(path, **assumptions)(STATES), expected, atol=1e-6)


@given(
    widths=st.lists(st.sampled_from([8, 8, 16, 32]), min_size=1, max_size=4),
    normed=st.sets(st.integers(0, 4)),
    activation=st.sampled_from(list(ACTIVATIONS)),
    side=st.sampled_from(["before", "after"]),
    prefix=st.sampled_from(["", "module.", "_orig_mod.actor."]),
    old=st.booleans(),
    random=st.randoms(),
)
def test_any_shape_in_any_order(
    tmp_path_factory, widths, normed, activation, side, prefix, old, random
):
    network, named = course_actor(widths, normed, activation, side)
    listed = nn.ModuleDict(random.sample(list(named.items()), len(named))).state_dict()
    shuffled = {prefix + k: v for k, v in listed.items() if not (old and "num_batches" in k)}
    path = tmp_path_factory.getbasetemp() / "actor.pth"
    for content in (shuffled, network.state_dict(prefix=prefix)):
        assert_opens_as(network, content, path, old, activation=activation, norm_side=side)


def test_layers_with_names_of_their_own(tmp_path):
    network, named = course_actor([16, 8], {0, 2})
    names = {"fc3": "out", "bn2": "late", "fc1": "first", "fc2": "middle", "bn0": "early"}
    renamed = nn.ModuleDict([(new, named[old]) for old, new in names.items()])
    assert_opens_as(network, renamed.state_dict(), tmp_path / "a.pth")


def test_norms_numbered_from_one_with_the_input(tmp_path):
    network, named = course_actor([8, 8], {0, 1})
    named["bn2"], named["bn1"] = named.pop("bn1"), named.pop("bn0")
    assert_opens_as(network, nn.ModuleDict(named).state_dict(), tmp_path / "a.pth")


def test_a_hidden_layer_as_wide_as_the_input(tmp_path):
    network, named = course_actor([8, 33], {2})
    assert_opens_as(network, nn.ModuleDict(named).state_dict(), tmp_path / "a.pth")


def test_an_actor_among_other_things(tmp_path):
    network, _ = course_actor([8], {1})
    critic, target = nn.Sequential(nn.Linear(33, 8), nn.Linear(12, 1)), course_actor([9], ())[0]
    optimizer = torch.optim.Adam(network.parameters())
    network(torch.tensor(STATES)).sum().backward()
    optimizer.step()
    bundle = {
        "critic_state_dict": critic.state_dict(),
        "actor_target": target.state_dict(),
        "optimizer": optimizer.state_dict(),
        "actor_local": network.state_dict(),
        "scores": [np.float64(3), np.arange(3.0)],
    }
    together = nn.ModuleDict({"critic": critic, "actor": network}).state_dict()
    for content in (
        bundle,
        {"agent": bundle},
        together,
        [critic.state_dict(), network.state_dict()],
    ):
        assert_opens_as(network, content, tmp_path / "a.pth")


def test_flags_change_the_assumptions_and_say_so(tmp_path, shell):
    torch.save(course_actor([8], {1})[0].state_dict(), "a.pth")
    assert "assuming ReLU, with the norm before it" in shell("test", "a.pth")[1]
    out = shell("test", "a.pth", "--activation", "elu", "--norm-side", "after")[1]
    assert "assuming ELU, with the norm after it" in out
    assert "must be one of relu" in shell("test", "a.pth", "--activation", "rleu")[2]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"norm": "batch"},
        {"norm": "layer", "actor_layers": [8, 8]},
        {"algorithm": "ppo", "epochs": 1},
    ],
)
def test_our_actors_reopen_with_their_scaling_frozen(tmp_path, changes):
    run = trained(tmp_path, episodes=1, scale_inputs=True, **changes)
    learner = learner_for(run.settings)
    learner.actor.load_state_dict(torch.load(run.snapshots["last"], weights_only=True))
    assert learner.inputs.mean.any()
    actor = load_actor(tmp_path, activation="tanh")  # our files need no assumptions
    evaluate(actor)
    np.testing.assert_allclose(
        actor(STATES), learner.actor(torch.tensor(STATES)).detach(), atol=1e-6
    )
    assert not actor.note
    with pytest.raises(UserError, match="holds a critic"):
        evaluate(tmp_path / "checkpoint_critic.pth")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_code_in_a_file_is_named_and_never_run(tmp_path):
    path, trap = tmp_path / "a.pth", OrderedDict(weight=Trap(tmp_path / "ran"))
    for write in (
        lambda: torch.save(trap, path),
        lambda: torch.save(trap, path, _use_new_zipfile_serialization=False),
        lambda: path.write_bytes(pickle.dumps(trap)),
        lambda: path.write_bytes(pickle.dumps(trap, 2)),
        lambda: torch.save(nn.Linear(33, 4), path),
    ):
        write()
        with pytest.raises(UserError, match="holds code"):
            load_actor(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("old", [False, True])
def test_a_file_cut_anywhere_is_called_cut_off(tmp_path, old):
    path = tmp_path / "a.pth"
    torch.save(course_actor([8], ())[0].state_dict(), path, _use_new_zipfile_serialization=not old)
    whole = path.read_bytes()
    for length in range(2, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(UserError, match="cut off"):
            load_actor(path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>", "not a PyTorch checkpoint"),
        (nn.Linear(24, 2).state_dict(), "another task: it turns 24 observations into 2 actions"),
        (nn.Conv2d(3, 3, 3).state_dict(), "neither a linear layer nor a norm"),
        ({"fc.weight": torch.full((4, 33), torch.nan)}, "NaN"),
        ({"episode": 3}, "no layers"),
        (None, "No such file"),
    ],
)
def test_bad_files_name_their_cause(shell, content, words):
    if isinstance(content, bytes):
        Path("a.pth").write_bytes(content)
    elif content:
        torch.save(content, "a.pth")
    code, _, error = shell("test", "a.pth")
    assert code == 1
    assert words in error


def test_the_shipped_actors_keep_their_scores():
    assert evaluate(SHIPPED, arms=500).score >= 39.3
    assert evaluate(SHIPPED.parent / "results" / "best_preset_actor.pth", arms=2000).score >= 39.57
