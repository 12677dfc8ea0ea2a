"""`ddpg check`, on a quick part of the catalogue. `benchmarks.checking` runs the whole."""

import json
import shutil
from functools import partial
from importlib.machinery import PathFinder

import nbformat
import numpy as np
import pytest
from helpers import ROOT, contents, python
from hypothesis import given
from hypothesis import strategies as st
from nbclient import NotebookClient

import ddpg
from benchmarks.catalogue import AGENTS, NAMED, bug, fair
from benchmarks.catalogue.bugs import BUGS
from benchmarks.catalogue.variations import VARIATIONS
from ddpg import UserError
from ddpg.envs.task import Task
from ddpg.own.checks import Check, Report
from ddpg.own.checks.case import Case
from ddpg.own.checks.examine import CHECKS, examine
from ddpg.own.checks.feed import Feed
from ddpg.own.checks.results import NAMES
from ddpg.own.checks.subject import Subject
from ddpg.own.importing import load, read_source
from ddpg.own.places import Place

ENTRIES = {(each.shape, each.what): each for each in (*BUGS, *VARIATIONS)}
UPDATE = "TD target", "actor loss", "gradients"


def checked(spec, only=NAMES):
    subject = Subject(partial(load, read_source(spec), afresh=True))
    return Report(spec, tuple(examine(Case(subject), only)))


def test_every_edit_of_the_catalogue_applies(tmp_path):
    assert len(ENTRIES) == len(BUGS) + len(VARIATIONS)
    assert set(NAMES) == set(CHECKS)
    assert {each.check for each in BUGS} == set(NAMES) - {"probe task"}
    for number, entry in enumerate(ENTRIES.values()):
        read_source(entry.written(tmp_path / str(number)))


@pytest.mark.parametrize(
    ("shape", "what", "line"),
    [
        ("course", "ReLU on the critic", "F.relu(self.out(h))"),
        ("course", "a dropped output", "F.relu(self.fc2(x))"),
        ("course", "a reversed soft update", "(1 - tau) * quick.data"),
        ("course", "no mask", "targets = rewards + gamma * next_values"),
        ("course", "integer actions", ".long()"),
        ("course", "a reset at every update", "self.noise.reset()"),
        ("course", "a NumPy name that is gone", "np.float"),
        ("package", "a new network", "self.pi_old = Policy"),
        ("package", "(B, 1) against (B,)", "y = r +"),
        ("package", "the other zero_grad", "error.pow(2).mean().backward()"),
        ("package", "no wrap", "self.obs[i]"),
        ("package", "one noise for all arms", "self.rng.normal"),
        ("builder", "no clamp", "return actions.numpy()"),
        ("subclass", "the online critic", "return self.critic(next_states"),
        ("subclass", "the actor's sign", "return self.critic(batch.states"),
    ],
)
def test_a_bug_gives_one_fault_with_its_line(tmp_path, shape, what, line):
    entry = ENTRIES[shape, what]
    (fault,) = entry.checked(tmp_path, (entry.check, *UPDATE)).faults
    assert fault.name == entry.check
    assert line in str(fault.place)


@pytest.mark.slow
@pytest.mark.parametrize("shape", NAMED)
def test_a_right_agent_of_each_shape_passes(tmp_path, shape):
    report = fair(shape, "").checked(tmp_path, tuple(set(NAMES) - {"probe task"}))
    others = {check.name: check.result for check in report.checks if check.result != "pass"}
    assert others == ({"noise per arm": "warning"} if shape == "course" else {})
    gamma = {"course": 0.99, "package": 0.95, "builder": 0.98, "subclass": 0.92}[shape]
    assert f"γ = {gamma}." in report["TD target"].message


@pytest.mark.parametrize(
    ("shape", "what"),
    [
        ("course", "three-step returns"),
        ("course", "an absolute error"),
        ("course", "tanh outside the network"),
        ("package", "prioritised replay"),
    ],
)
def test_a_fair_update_is_followed_and_passes(tmp_path, shape, what):
    report = ENTRIES[shape, what].checked(tmp_path, UPDATE)
    assert {report[name].result for name in (*UPDATE, "actor output")} == {"pass"}


def test_the_templates_fan_in_is_a_warning(tmp_path):
    report = ENTRIES["course", "the template's fan-in"].checked(tmp_path, ("initial weights",))
    assert report["initial weights"].result == "warning"
    assert "spread(self.fc1)" in report["initial weights"].message


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec", ["ddpg/variants/td3.py:TD3", "examples/sac.py:SAC", "examples/d4pg.py:D4PG"]
)
def test_other_algorithms_on_our_agent_have_no_fault(spec, tmp_path):
    if spec.startswith("ddpg"):
        (tmp_path / "a.py").write_text("from ddpg.variants.td3 import TD3")
        spec = tmp_path / "a.py:TD3"
    report = checked(ROOT / spec, (*UPDATE, "soft update", "noise"))
    assert not report.faults
    assert report["gradients"].result == report["soft update"].result == "pass"


def test_the_probe_task_finds_what_no_formula_explains(tmp_path):
    """Its loss is right for the actions that the critic is shown, but those are turned round."""
    edits = "torch.cat([obs, act], -1)", "torch.cat([obs, act.detach() * 2 - act], -1)"
    (fault,) = bug("package", "probe task", "", *edits).checked(tmp_path, ("probe task",)).faults
    assert fault.name == "probe task"
    assert "not rewarded" in fault.message


def test_what_cannot_be_reached_is_no_pass_and_says_what_would_do(tmp_path):
    entry = fair(
        "course", "", "def step(self, state, action,", "def step(self, env, brain, state, action,"
    )
    report = entry.checked(tmp_path, ("TD target", "noise mean"))
    assert report["TD target"].result == report["running"].result == "not checked"
    assert "class Wrapped" in report["TD target"].message
    assert report["noise mean"].result == "pass"


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        (
            ("action_size, random_seed):\n        random", "action_size, config):\n        random"),
            "needs config",
        ),
        (("self.count = 0", "self.count = 1 / 0"), "cannot be built: ZeroDivisionError"),
        (("def act(", "def play("), "no method act"),
    ],
)
def test_an_agent_that_cannot_be_built_is_an_error(tmp_path, edits, words):
    with pytest.raises(UserError, match=words):
        fair("course", "", *edits).checked(tmp_path)


@pytest.mark.parametrize(
    ("file", "line", "model"),
    [
        ("src/agents/ddpg.py", "from model import", "src/model.py"),
        ("src/ddpg/agent.py", "from src.ddpg.model import", "src/ddpg/model.py"),
        ("code/agents/a.py", "from ..model import", "code/model.py"),
        ("agent.py", "from ddpg import", "ddpg.py"),
        ("ddpg/ddpg.py", "from ddpg.model import", "ddpg/model.py"),
    ],
)
def test_its_other_files_are_found_wherever_they_lie(tmp_path, file, line, model):
    for name, source in (file, "ddpg_agent.py"), (model, "model.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        text = (AGENTS / "course" / source).read_text()
        (tmp_path / name).write_text(text.replace("from model import", line))
    source = read_source(tmp_path / f"{file}:Agent")
    assert len(source.texts) == 2
    assert load(source)(33, 4, 0).act(np.zeros(33)).shape == (4,)
    assert __import__("ddpg") is ddpg
    assert PathFinder.find_spec("ddpg").origin == ddpg.__file__  # as a worker process would


@given(st.integers(1, 20), st.integers(1, 30), st.floats(0.1, 10))
def test_fed_states_are_known_again_at_any_scale(arms, steps, scale):
    import torch

    feed = Feed(Task("", 33, 4, arms))
    step = [feed.step() for _ in range(steps)][-1]
    numbers = feed.numbers(torch.tensor(scale * step.states))
    assert (feed.numbers(torch.tensor(step.next_states)) == numbers + arms).all()
    assert feed.have_own(step.actions, numbers).all()
    assert (feed.column("rewards", numbers) == step.rewards).all()


def test_a_table_keeps_the_readers_text_as_text():
    report = Report("<i>", (Check("noise", "fault", "a < b", Place("x.py", "<lambda>")),))
    assert "<i>" not in report._repr_html_()
    assert "&lt;lambda&gt;" in report._repr_html_()


@pytest.mark.slow
def test_json_is_all_that_is_printed_and_its_folder_stays_as_it_was(tmp_path):
    loud = 'import os\nos.write(1, b"loud")\nopen("log.txt", "w")\nBUFFER_SIZE,'
    text = (ROOT / "examples/student.py").read_text().replace("BUFFER_SIZE,", loud, 1)
    (tmp_path / "ddpg_agent.py").write_text(text.replace("import copy", "import copy, beside"))
    (tmp_path / "beside.py").write_text("print('louder')")
    before = contents(tmp_path)
    done = python(
        "-m", "ddpg", "check", "ddpg_agent.py:Agent", "--json", "--seconds", 200, cwd=tmp_path
    )
    checks = json.loads(done.stdout)["checks"]
    assert [list(check) for check in checks] == [["name", "result", "message"]] * len(NAMES)
    (fault,) = (check for check in checks if check["result"] != "pass")
    assert (done.returncode, fault["name"], fault["result"]) == (1, "noise mean", "fault")
    assert "ddpg_agent.py, line 39, in OUNoise.sample" in fault["message"]
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_file_that_cannot_be_imported_is_named_with_its_line(shell, tmp_path):
    shutil.copy(AGENTS / "course/ddpg_agent.py", tmp_path)
    code, printed, said = shell("check", "ddpg_agent.py:Agent", "--json", "--seconds", 200)
    assert (code, printed) == (2, "")
    assert "No module named 'model'" in said
    assert "ddpg_agent.py, line 9" in said


@pytest.mark.slow
def test_a_class_in_a_cell_that_hangs_is_stopped_and_the_kernel_is_as_it_was(tmp_path):
    text = (ROOT / "examples/student.py").read_text()
    hanging = text.replace("        self.rows.append(transition)", "        time.sleep(3600)")
    cells = [
        "import time, ddpg",
        hanging,
        "before = random.getstate(), torch.get_rng_state().tolist()\nddpg.check(Agent, seconds=45)",
        "assert before == (random.getstate(), torch.get_rng_state().tolist())",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    (output,) = notebook.cells[2].outputs
    assert "which hangs" in output.data["text/html"]
    line = hanging.splitlines().index("        time.sleep(3600)") + 1
    assert (
        f"your cell, line {line}, in ReplayBuffer.add: time.sleep(3600)"
        in output.data["text/plain"]
    )
