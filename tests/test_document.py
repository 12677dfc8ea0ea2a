"""A hand-in's `Report.md`, written again after students, editors and formatters have been at it."""

import json
import re
import shutil
import textwrap

import pytest
from helpers import ROOT, contents
from hypothesis import given
from hypothesis import strategies as st

from ddpg import UserError
from ddpg.show.report.document import RECORD, Document

INVITATION = "Only its author can say what that code does: describe it below."


def report(folder, run):
    """Every passage and file names its run."""
    parts = {
        "result": f"- **Solved by {run}.**\n- It scored *well*, did {run}.\n\n![{run}](curve.png)",
        "algorithm": f"The learner is {run}, at R&amp;D.\n\n$$y = {run}$$\n\n{INVITATION}",
        "networks": f"The actor:\n\n    Actor(\n      {run}\n    )",
        "hyperparameters": f"| setting | value |\n| --- | --- |\n| run | \\[{run}\\] |",
        "files": f"- [settings.json](settings.json) of {run}",
    }
    settings = json.dumps({"run": [run, 1.0]}, indent=2)
    files = {"curve.png": run.encode(), "settings.json": settings.encode()}
    return Document(folder).write(parts, files).read_text("utf-8")


def edit(folder, change, name="Report.md", encoding="utf-8"):
    path = folder / name
    path.write_bytes(change(path.read_text("utf-8")).encode(encoding))


def discussed(text, words="Très {bien}."):
    return re.sub(r"> \*\*Your turn.*", lambda _: words, text)


FORMATTERS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "bullets": lambda text: re.sub(r"(?m)^- ", "* ", text),
    "rules": lambda text: text.replace("| --- ", "|:-------"),
    "spaces": lambda text: text.replace("\n", "  \n"),
    "wrapping": lambda text: re.sub(r"(?m)^[A-Z].*", lambda m: textwrap.fill(m[0], 30), text),
}
REWRITERS = {
    "emphasis": lambda text: text.replace("**", "__"),
    "escapes": lambda text: text.replace("\\[", "[").replace("&amp;", "&"),
    "fences": lambda text: re.sub(r"(?m)(^    .*\n)+", r"```\n\g<0>```\n", text),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FORMATTERS | REWRITERS)
def test_formatting_changes_nothing(tmp_path, capsys, name, encoding):
    expected = discussed(report(tmp_path / "fresh", "second"))
    report(tmp_path, "first")
    edit(tmp_path, lambda text: (FORMATTERS | REWRITERS)[name](discussed(text)), encoding=encoding)
    edit(tmp_path, lambda text: json.dumps(json.loads(text)) + "\r\n", "settings.json", encoding)
    assert report(tmp_path, "second").split() == expected.split()
    assert "had been changed" not in capsys.readouterr().err
    assert (b"\r\n" in (tmp_path / "Report.md").read_bytes()) == (name == "CRLF")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\0")), st.data())
def test_words_written_at_the_end_of_any_line_are_kept(tmp_path_factory, words, data):
    folder, words = tmp_path_factory.mktemp("in"), f"課題{words}!"
    lines = report(folder, "first").split("\n")
    lines[data.draw(st.integers(0, len(lines) - 1))] += words
    edit(folder, lambda _: "\n".join(lines))
    for run in ("second", "third"):
        text = report(folder, run)
        assert words in text
        assert text.count(run) == 8
    assert "second" not in text


def test_words_below_the_invitation_stay_there(tmp_path, capsys):
    report(tmp_path, "first")
    edit(tmp_path, lambda text: text.replace(INVITATION, f"{INVITATION}\n\nIt clips."))
    text = report(tmp_path, "second")
    assert f"{INVITATION}\n\nIt clips.\n\n### Networks" in text
    assert "first" not in text
    assert "had been changed" not in capsys.readouterr().err


def test_a_changed_passage_of_ours_is_kept_and_named(tmp_path, capsys):
    report(tmp_path, "first")
    edit(tmp_path, lambda text: text.replace("It scored", "I scored").replace("| run ", "| my "))
    text = report(tmp_path, "second")
    assert text.count("first") == 2
    assert "## Hyperparameters\n\n| setting | value |\n| --- | --- |\n| run | \\[second" in text
    assert "had been changed: result, hyperparameters." in capsys.readouterr().err


def test_a_quotation_of_an_earlier_result_is_the_readers(tmp_path):
    report(tmp_path, "first")
    edit(tmp_path, lambda text: f"{text}\nBefore:\n\n> **Solved by first.**\n")
    for run in ("second", "third"):
        assert report(tmp_path, run).endswith("\nBefore:\n\n> **Solved by first.**\n")


def test_an_editor_that_saves_an_earlier_text_over_ours_brings_no_results_back(tmp_path):
    still_open = report(tmp_path, "first")
    report(tmp_path, "second")
    edit(tmp_path, lambda _: discussed(still_open))
    assert report(tmp_path, "third") == discussed(report(tmp_path / "fresh", "third"))


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda folder: (folder / "curve.png").write_text("mine"), "curve.png is your own"),
        (lambda folder: (folder / "settings.json").write_text("{}"), "or has been changed"),
        (lambda folder: (folder / RECORD).unlink(), f"has no {RECORD} beside it"),
        (lambda folder: (folder / RECORD).write_text("{}"), "not a report's record"),
    ],
)
def test_the_readers_own_files_are_never_replaced(tmp_path, harm, words):
    report(tmp_path, "first")
    harm(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(UserError, match=words):
        report(tmp_path, "second")
    assert contents(tmp_path) == before


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(ROOT / "tests" / "format_2" / "hand-in", tmp_path / "in")


@pytest.mark.parametrize(
    "change",
    [
        *FORMATTERS.values(),
        lambda text: text.replace("<!-- ddpg end -->\n\nIt hardly", "It hardly"),
        lambda text: text.replace("<!-- ddpg end -->\n\nI chose", "I chose") + "<!-- ddpg end -->",
    ],
)
def test_a_released_hand_in_is_renewed_though_formatted_or_short_of_a_mark(released, change):
    expected = report(released.parent / "fresh", "second")
    for words in (
        "It hardly rose, in one episode.",
        "I chose *small* networks.",
        "Next: wider ones.",
    ):
        expected = re.sub(r"> \*\*Your turn.*", words, expected, count=1)
    edit(released, change)
    edit(released, FORMATTERS["CRLF"], "settings.json")
    assert report(released, "second").split() == expected.split()


def test_a_released_hand_in_without_an_opening_mark_names_that_part(released, capsys):
    edit(released, lambda text: re.sub("<!-- ddpg result.*", "", text))
    text = report(released, "second")
    assert "It hardly rose" in text
    assert "Solved by second" in text
    assert "had been changed: result." in capsys.readouterr().err
