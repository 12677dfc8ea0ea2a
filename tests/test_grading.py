import csv
import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from helpers import ROOT, SHIPPED
from torch import nn

from benchmarks.layouts import LAYOUTS, q_critic, reference_actor
from ddpg import UserError, evaluate
from ddpg.grading import finding, grade, table
from ddpg.grading.finding import find_checkpoints

STORED = ROOT / "tests" / "format_1"


def put(path, content=SHIPPED):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        shutil.copy(content, path)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        torch.save(content, path)
    return path


def read_csv(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_a_class_gets_one_table_in_which_nobody_is_missing(shell, reference):
    torch.manual_seed(0)
    layers, _ = reference_actor(reference, "z33bs")
    put("class/ada/checkpoint_actor.pth", reference / "checkpoints" / "EdgarMaucourant_actor.pth")
    put("class/ada/checkpoint_critic.pth", q_critic())
    put("class/bo/deep/down/ppo.weights", LAYOUTS["shared body"](layers))
    put("class/cy/actor.pth", nn.Sequential(nn.Linear(33, 8), nn.Linear(8, 4)).state_dict())
    put("class/di/critic.pth", q_critic())
    put("class/ed/Report.md", b"# No weights")
    put("class/flo/actor.pth", SHIPPED.read_bytes()[:5000])
    put("class/gus/model.pt", nn.Linear(33, 4))
    put("class/hal/tennis.pth", nn.Linear(24, 2).state_dict())

    code, out, progress = shell("test", "class", "--csv", "marks.csv")
    rows = {Path(row["file"]).parts[1]: row for row in read_csv("marks.csv")}
    assert code == 0
    assert "0/9" in progress
    assert [row["reaches_target"] for row in rows.values()] == ["True", "True", "False", *[""] * 5]
    assert float(rows["ada"]["score"]) == pytest.approx(39.35, abs=0.3)
    assert rows["ada"]["reading"] == "ReLU, norm before it, tanh"
    assert rows["bo"]["networks"] == "-".join(map(str, [33, *(a.out_features for a in layers)]))
    assert float(rows["cy"]["score"]) < 1
    for name, words in {
        "cy": "no reading plays well",
        "di": "holds a critic",
        "ed": "holds no checkpoint",
        "flo": "cut off",
        "gus": "pickled model",
        "hal": "another task",
    }.items():
        assert words in rows[name]["remark"]
    header, *lines, _, summary = out.splitlines()
    assert header.split()[:4] == ["file", "networks", "reading", "score"]
    assert [line.split()[0] for line in lines] == [row["file"] for row in rows.values()]
    assert "{:.2f} to {:.2f}  yes".format(*(float(rows["ada"][k]) for k in ("low", "high"))) in out
    assert summary.startswith("3 of 8 scored, 2 at 30 or more")
    assert "built-in simulator" in summary


def test_all_play_the_goals_of_a_single_test(tmp_path):
    files = [put(tmp_path / "a.pth"), put(tmp_path / "b.pth")]
    options = {"arms": 3, "episodes": 2, "seed": 5, "goal_size": 4}
    grades, alone = grade(files, **options), evaluate(SHIPPED, **options)
    assert [(r.score, (r.low, r.high)) for r in grades.rows] == [(alone.score, alone.interval)] * 2
    assert (grades.arm_episodes, grades.environment) == (6, alone.environment)
    assert "trained on: built-in simulator" in grades.rows[0].remark


@pytest.mark.slow
def test_json_is_one_result_for_one_file_and_a_list_for_a_table(shell):
    put("solution/checkpoint_actor.pth")
    put("solution/older.pth")
    for path in ("solution", "solution/older.pth"):
        result = json.loads(shell("test", path, "--json")[1])
        assert {"score", "interval", "arm_episodes", "environment", "note"} <= set(result)
    assert "only checkpoint_actor.pth is scored" in shell("test", "solution", "--json")[2]
    rows = json.loads(shell("test", "solution/older.pth", "missing.pth", "--json")[1])
    assert [row["score"] for row in rows] == [result["score"], None]
    assert "No such file" in rows[1]["remark"]
    assert "2 of 2 scored" in shell("test", "solution")[1]


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")
def test_names_stay_text(shell):
    names = ["=1+1.pth", '@a,"b".pth', "two\nlines\x1b[2J.pth", "<b>|*x*.pth", "李.pth"]
    for name in names:
        put(name, b"")
    code, out, error = shell("test", *names, "--csv", "marks.csv")
    assert (code, len(out.splitlines())) == (1, len(names) + 3)
    assert "No actor could be scored" in error
    assert "\x1b" not in out
    assert [row["file"] for row in read_csv("marks.csv")] == [
        "'=1+1.pth",
        '\'@a,"b".pth',
        r"two\nlines\x1b[2J.pth",
        *names[3:],
    ]
    assert r"| &lt;b>\|\*x\*.pth |" in grade(names)._repr_markdown_()


def test_an_unforeseen_failure_costs_only_its_own_row(tmp_path, monkeypatch):
    def fragile(path, load=table.load_actor, **reading):
        return 1 / 0 if path.name == "a.pth" else load(path, **reading)

    monkeypatch.setattr(table, "load_actor", fragile)
    first, second = grade([put(tmp_path / "a.pth"), put(tmp_path / "b.pth")]).rows
    assert "ZeroDivisionError" in first.remark
    assert second.reaches_target


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--activation", "rleu"], "must be one of relu"),
        (["--csv", "a.pth"], "ends in .csv"),
        (["--csv", "a.pth/marks.csv"], "a.pth"),
        (["--episodes", "0"], "episodes"),
        (["--gym-id", "Nothing-v0"], "Nothing"),
    ],
)
def test_a_bad_flag_is_one_error_before_any_play(shell, flags, words):
    code, out, error = shell("test", put("a.pth"), put("b.pth"), *flags)
    assert (code, out) == (1, "")
    assert words in error
    assert Path("a.pth").read_bytes() == SHIPPED.read_bytes()


def test_finding_skips_clutter_and_takes_one_actor_from_a_run(tmp_path):
    for name in ("s10/a.pth", "s2/a.PT", "s2/.git/a.pth", "s2/__MACOSX/a.pth", "s2/._a.pth"):
        put(tmp_path / name, b"")
    put(tmp_path / "s2" / "notes.txt", b"text")
    shutil.copytree(STORED / "default", tmp_path / "s3" / "run")
    (tmp_path / "s2" / "loop").symlink_to(tmp_path)
    found = find_checkpoints([tmp_path, tmp_path / "s10" / "a.pth"])
    assert [path.relative_to(tmp_path).as_posix() for path in found] == [
        "s2/a.PT",
        "s3/run/checkpoint_actor.pth",
        "s10/a.pth",
    ]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no named pipes among files")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.pth")
    assert "not a regular file" in grade(tmp_path).rows[0].remark


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(finding, "MAX_FILES", 2)
    for name in "abc":
        put(tmp_path / f"{name}.pth", b"")
    with pytest.raises(UserError, match="limit of 2"):
        grade(tmp_path)
