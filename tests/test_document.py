"""A hand-in's folder, written again after students, editors and formatters have been at it."""

import json
import os
import re
import shutil
import textwrap
from pathlib import Path
from zipfile import ZipFile

import pytest
from helpers import ROOT, contents
from hypothesis import given
from hypothesis import strategies as st

from ddpg_lab import UserError
from ddpg_lab.show.report import zip_hand_in
from ddpg_lab.show.report.folder import BACKUP, write_folder
from ddpg_lab.show.report.record import RECORD
from ddpg_lab.show.report.templates import PICTURES, README, REPORT, TEXTS, WORDS, blank_readme
from ddpg_lab.support.prompts import is_unfilled, unanswered

WRITTEN = "It hardly rose, in one episode.", "I chose *small* networks.", "Next: wider ones."


def report(folder, run):
    """Every part and file names its run."""
    parts = {name: f"The {name} of {run}." for name in (*TEXTS, *PICTURES)}
    files = {
        "curve.png": run.encode(),
        "settings.json": json.dumps({"run": [run, 1.0]}, indent=2).encode(),
        f"source/{run}/agent.py": b"pass\n",
    }
    write_folder(folder, parts, files, blank_readme(is_reacher=True))
    return (folder / REPORT).read_text("utf-8")


def edit(path, change, encoding="utf-8"):
    path.write_bytes(change(path.read_text("utf-8")).encode(encoding))


def discussed(text, count=0):
    return re.sub(r"> \*\*Your turn.*", "Très {bien}: $x^{{2}}$.", text, count=count)


def crlf(text):
    return text.replace("\n", "\r\n")


FORMATTERS = {
    "CRLF": crlf,
    "bullets": lambda text: re.sub(r"(?m)^- ", "* ", text),
    "rules": lambda text: text.replace("| --- ", "|:-------"),
    "spaces": lambda text: text.replace("\n", "  \n"),
    "wrapping": lambda text: re.sub(r"(?m)^[A-Z].{40,}", lambda m: textwrap.fill(m[0], 30), text),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them_give_the_same_report(tmp_path, encoding):
    expected = discussed(report(tmp_path / "fresh", "second"))
    report(folder := tmp_path / "in", "first")
    escaped = r"\{\{ result \}\}"
    edit(folder / WORDS, lambda t: crlf(discussed(t).replace("{{result}}", escaped)), encoding)
    edit(folder / REPORT, crlf, encoding)
    edit(folder / "source/first/agent.py", crlf, encoding)
    edit(folder / "settings.json", lambda text: json.dumps(json.loads(text)), encoding)
    assert report(folder, "second") == expected
    assert os.listdir(folder / "source") == ["second"]  # noqa: PTH208


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\0")), st.data())
def test_words_at_the_end_of_any_line_stay_in_their_place(tmp_path_factory, words, data):
    folder, words = tmp_path_factory.mktemp("in"), f"課題{words}!"
    report(folder, "first")
    lines = (folder / WORDS).read_text("utf-8").split("\n")
    lines[data.draw(st.integers(0, len(lines) - 1))] += words
    (folder / WORDS).write_bytes(written := "\n".join(lines).encode())
    expected = re.sub(r"\{\{([a-z]+)\}\}", r"The \1 of second. ", written.decode())
    assert report(folder, "second").split() == expected.split()
    assert (folder / WORDS).read_bytes() == written


def test_a_mark_that_is_misspelt_is_named_and_one_in_backticks_is_text(tmp_path, capsys):
    report(tmp_path, "first")
    edit(tmp_path / WORDS, lambda text: text.replace("{{networks}}", "{{nets}} `{{result}}`"))
    assert "{{nets}} `{{result}}`" in report(tmp_path, "second")
    assert "has no {{networks}}" in capsys.readouterr().err


@pytest.mark.parametrize("name", [REPORT, README])
def test_a_template_is_unfilled_until_a_prompt_is_answered(tmp_path, name):
    report(tmp_path, "first")
    text = (tmp_path / name).read_text("utf-8")
    assert all(is_unfilled(change(text)) for change in (str, *FORMATTERS.values()))
    assert unanswered(discussed(text, count=1)) == 2
    assert unanswered(text.replace("own words.\n", "own words.\n\nMine, under it.\n")) == 0


@pytest.mark.parametrize("name", [README, "readme.txt"])
def test_a_readme_is_made_only_where_there_is_none(tmp_path, name):
    (tmp_path / name).write_text("Mine")
    report(tmp_path, "first")
    assert [path.read_text() for path in tmp_path.glob("[rR][eE][aA]*")] == ["Mine"]


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda folder: edit(folder / REPORT, lambda text: f"{text}Mine"), "edited by hand"),
        (lambda folder: (folder / "curve.png").write_text("mine"), "changed.*: curve.png"),
        (lambda folder: (folder / "settings.json").write_text("{}"), "changed.*: settings.json"),
        (lambda folder: (folder / WORDS).unlink(), "is missing, and Report.md holds its words"),
        (lambda folder: (folder / WORDS).write_bytes(b"Tr\xe8s"), "save it as UTF-8"),
        (lambda folder: (folder / RECORD).unlink(), "edited by hand"),
        (lambda folder: (folder / RECORD).write_text('{"a": 1}'), "not a hand-in's record"),
    ],
)
def test_the_students_own_files_are_never_replaced(tmp_path, harm, words):
    report(tmp_path, "first")
    edit(tmp_path / WORDS, discussed)
    report(tmp_path, "first")
    harm(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(UserError, match=words):
        report(tmp_path, "second")
    assert contents(tmp_path) == before


def test_only_our_own_files_in_the_folder_are_removed(tmp_path):
    folder, same = tmp_path / "in", "source/first/agent.py"
    for path in (folder / same, tmp_path / "outside.py"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("pass\n")
    report(folder, "first")
    report(folder, "second")
    edit(folder / RECORD, lambda text: text.replace("source/second/agent.py", "../outside.py"))
    report(folder, "third")
    assert (folder / same).exists()
    assert (tmp_path / "outside.py").exists()


def test_a_report_saved_in_an_editor_while_we_write_is_kept(tmp_path, monkeypatch):
    report(tmp_path, "first")
    monkeypatch.setattr(os, "fsync", lambda _: (tmp_path / REPORT).write_text("Just saved"))
    with pytest.raises(UserError, match="edited by hand"):
        report(tmp_path, "second")
    assert (tmp_path / REPORT).read_text() == "Just saved"
    assert (tmp_path / "curve.png").read_text() == "first"


def test_a_mixture_of_two_reports_is_not_zipped_and_the_next_mends_it(tmp_path, monkeypatch):
    report(folder := tmp_path / "in", "first")
    rename = Path.replace

    def held_open(partial, path):
        if path.name == REPORT:
            raise PermissionError
        rename(partial, path)

    with monkeypatch.context() as patch, pytest.raises(PermissionError):
        patch.setattr(Path, "replace", held_open)
        report(folder, "second")
    with pytest.raises(UserError, match="is of an earlier report"):
        zip_hand_in(folder)
    assert report(folder, "third") == report(tmp_path / "fresh", "third")
    assert [path.name for path in (folder / "source").iterdir()] == ["third"]


def test_the_zip_has_the_latest_words_or_says_why_not(tmp_path):
    expected = discussed(report(folder := tmp_path / "in", "first"))
    edit(folder / WORDS, discussed)
    assert ZipFile(zip_hand_in(folder)).read(f"in/{REPORT}").decode() == expected
    edit(folder / REPORT, lambda text: f"{text}By hand")
    assert ZipFile(zip_hand_in(folder)).read(f"in/{REPORT}").endswith(b"By hand")
    edit(folder / WORDS, lambda text: f"{text}More")
    with pytest.raises(UserError, match="edited by hand"):
        zip_hand_in(folder)


def released(tmp_path, number):
    return shutil.copytree(ROOT / "tests" / f"format_{number}" / "hand-in", tmp_path / "in")


def outline(text):
    """Its paragraphs, but for the headings and the comment."""
    paragraphs = re.split(r"\n\s*\n", text)
    return [" ".join(each.split()) for each in paragraphs if not each.startswith(("#", "<!--"))]


def parts(*names):
    return [f"The {name} of new." for name in names]


@pytest.mark.parametrize(
    "change",
    [
        *FORMATTERS.values(),
        lambda text: text.replace("<!-- ddpg end -->\n\nIt hardly", "It hardly"),
        lambda text: text.replace("\n<!-- ddpg end -->\n\nI chose", "I chose"),
    ],
)
def test_a_hand_in_of_format_2_is_converted_with_its_words_in_their_places(tmp_path, change):
    folder = released(tmp_path, 2)
    edit(folder / REPORT, change)
    edit(folder / "settings.json", crlf)
    before = (folder / REPORT).read_bytes()
    assert outline(report(folder, "new")) == [
        *(*parts("result", *PICTURES), WRITTEN[0]),
        *(*parts("algorithm", "networks", "hyperparameters"), *WRITTEN[1:], *parts("files")),
    ]
    assert (folder / BACKUP).read_bytes() == before
    assert not (folder / "losses.png").exists()


def test_words_within_the_marks_of_format_2_stay_under_their_picture(tmp_path):
    folder = released(tmp_path, 2)
    edit(folder / REPORT, lambda text: text.replace("(curve.png)\n", "(curve.png)\n\nFlat.\n"))
    assert outline(report(folder, "new"))[:4] == [
        *parts("result", "curve"),
        "Flat.",
        *parts("losses"),
    ]


@pytest.mark.parametrize("change", [*FORMATTERS.values(), lambda text: text.replace("**", "__")])
def test_a_hand_in_of_format_3_loses_the_old_results_that_it_had_kept(tmp_path, capsys, change):
    folder = released(tmp_path, 3)
    quoted = "> Measured on: Gymnasium Pendulum-v1, with 1 agent at once."
    edit(folder / REPORT, lambda text: change(f"{text}\n{quoted}\n"))
    assert outline(report(folder, "new")) == [
        *(*parts("result", "losses", "replay", "curve"), "Typed under the curve.", WRITTEN[0]),
        *(*parts("algorithm", "networks", "hyperparameters"), "Typed under the table."),
        *(*WRITTEN[1:], *parts("files"), quoted),
    ]
    assert (folder / REPORT).read_text("utf-8").count("# Hyperparameters") == 1
    assert "You had changed" not in capsys.readouterr().err


def test_a_passage_of_ours_that_the_student_changed_is_converted_as_theirs(tmp_path, capsys):
    folder = released(tmp_path, 3)
    edit(folder / REPORT, lambda text: text.replace("Trained for", "I trained it for"))
    assert "- I trained it for 1 episode" in report(folder, "new")
    assert "You had changed these parts of ours: result." in capsys.readouterr().err
