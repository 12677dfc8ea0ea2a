"""Writing a hand-in's folder, in which each file is either the student's or ours.

Ours are replaced whole, and only while they are as we left them. Theirs are never written twice.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...errors import UserError, note
from ...support.files import Content, staged
from ...support.prompts import is_unfilled
from . import earlier
from .record import RECORD, Record, checksum, read_record, read_text
from .templates import BLANK_WORDS, README, REPORT, TEXTS, WORDS, assembled, mark, marks_in

BACKUP = ".Report.earlier.md"  # a converted report, as it was


def write_folder(
    folder: Path, parts: Mapping[str, str], files: Mapping[str, bytes], readme: str
) -> None:
    """All or nothing. `parts` go in place of the marks, and `readme` is for a folder with none."""
    record = read_record(folder)
    ours = {*record.files.items(), *record.replaced.items()}
    editions = record.editions
    if (folder / REPORT).is_file() and not record.files:
        editions = earlier.commented_editions(read_text(folder / REPORT)) + editions
        ours |= {(name, each) for edition in editions for name in edition for each in edition[name]}

    once: dict[str, bytes] = {}
    altered: list[str] = []
    if (folder / WORDS).exists():
        words = read_text(folder / WORDS)
    elif editions and (folder / REPORT).is_file():
        once[BACKUP] = (folder / REPORT).read_bytes()
        words, altered = earlier.converted(read_text(folder / REPORT), editions)
        once[WORDS] = words.encode()
    else:
        _check_no_words_are_lost(folder, record)
        words = BLANK_WORDS
        once[WORDS] = words.encode()
    if not any(path.stem.lower() == "readme" for path in folder.glob("*")):
        once[README] = readme.encode()
    if backup := once.get(BACKUP) or _read_if_there(folder / BACKUP):
        ours.add((REPORT, checksum(REPORT, backup)))

    _write(folder, parts, {**files, REPORT: assembled(words, parts).encode()}, once, ours)
    if BACKUP in once:
        note(f"Your words are now in {folder / WORDS}: write there from now on, not in {REPORT}.")
    if altered:
        note(
            f"You had changed these parts of ours: {', '.join(altered)}. What you changed is kept "
            f"in {WORDS} as your own: delete any earlier results in it."
        )
    elif WORDS not in once and record.parts != parts and not is_unfilled(words):
        note(f"The results are new. Does what you wrote in {folder / WORDS} still hold?")
    _note_missing_marks(folder, words)


def renew_report(folder: Path) -> None:
    """Put `Report.md` together again, if the student's words have changed since."""
    record = read_record(folder)
    if not record.files:
        return
    before = record.replaced.items() - record.files.items()
    if cut_off := [name for name, each in before if _checksum_of(folder, name) == each]:
        raise UserError(f"{folder / min(cut_off)} is of an earlier report: report the run again")
    if not (folder / WORDS).exists():
        return
    words = read_text(folder / WORDS)
    report = assembled(words, record.parts).encode()
    if checksum(REPORT, report) != record.files.get(REPORT) or not (folder / REPORT).exists():
        kept = {name: each for name, each in record.files.items() if name != REPORT}
        _write(folder, record.parts, {REPORT: report}, {}, {*record.files.items()}, kept)
        _note_missing_marks(folder, words)


def _write(
    folder: Path,
    parts: Mapping[str, str],
    files: Mapping[str, bytes],
    once: Mapping[str, bytes],
    ours: set[tuple[str, str]],
    kept: Mapping[str, str] | None = None,
) -> None:
    """Write `files`, create those in `once`, and remove the rest of `ours` but for those `kept`."""
    new = {name: checksum(name, content) for name, content in files.items()} | dict(kept or {})
    names = {*files, *(name for name, _ in ours)}
    found = {name: _checksum_of(folder, name) for name in names}
    replaced = {name: each for name, each in found.items() if each and (name, each) in ours}
    theirs = {name for name in files if found[name] is not None and name not in replaced}
    if in_the_way := sorted(name for name in theirs if found[name] != new[name]):
        raise _in_the_way(folder, in_the_way)
    # A file of theirs that is just what we would write stays theirs.
    written = {name: each for name, each in new.items() if name not in theirs}
    record = Record(parts=dict(parts), files=written, replaced=replaced)
    # The record goes before our files. It knows old and new, so the next report mends a mixture.
    contents: dict[str, Content] = {**once, RECORD: record.model_dump_json(indent=2) + "\n"}
    contents |= {name: content for name, content in files.items() if name in written}
    with staged({folder / name: content for name, content in contents.items()}):
        saved = [name for name in files if _checksum_of(folder, name) != found[name]]
        saved += [name for name in once if name != BACKUP and (folder / name).exists()]
        if saved:  # by an editor, meanwhile
            raise _in_the_way(folder, saved)
    for name in replaced.keys() - new.keys():
        (folder / name).unlink()
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it holds more
                (folder / parent).rmdir()


def _checksum_of(folder: Path, name: str) -> str | None:
    """None if there is no such file, and "" for what cannot be a file of ours."""
    path = folder / name
    if not path.exists():
        return None
    if not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
        return ""
    return checksum(name, path.read_bytes())


def _read_if_there(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _in_the_way(folder: Path, names: list[str]) -> UserError:
    if REPORT in names:
        return UserError(
            f"{folder / REPORT} was written or edited by hand, so nothing was written or zipped. "
            f"Your words belong in {folder / WORDS}, from which the report is put together. Move "
            f"{REPORT} out of the folder, copy your words there, and report again."
        )
    return UserError(
        f"These files in {folder} are your own, or have been changed, so nothing was written or "
        f"zipped: {', '.join(names)}. Move them, or choose another folder."
    )


def _check_no_words_are_lost(folder: Path, record: Record) -> None:
    """A report that was put together from words that are gone is their last copy."""
    blank = checksum(REPORT, assembled(BLANK_WORDS, record.parts).encode())
    if record.files and _checksum_of(folder, REPORT) not in (None, blank):
        raise UserError(
            f"{folder / WORDS} is missing, and {REPORT} holds its words, so nothing was written. "
            f"Put it back, or move {REPORT} out of the folder to begin anew."
        )


def _note_missing_marks(folder: Path, words: str) -> None:
    if missing := [mark(name) for name in (*TEXTS, "curve") if name not in marks_in(words)]:
        note(f"{folder / WORDS} has no {', '.join(missing)}, so the report leaves that out.")
