"""Converting a hand-in of an earlier release, whose `Report.md` was both the student's and ours.

Format 2 put comments round our parts. Format 3 kept a fingerprint of each passage in its record.
"""

import hashlib
import html
import re
import string
from collections.abc import Container, Iterator
from itertools import accumulate
from typing import NamedTuple

from .templates import HOW, PICTURES, TEXTS, WORDS, mark, marks_in

Edition = dict[str, list[str]]  # the fingerprints of each part and file of one report

_START = re.compile(r"<!-- ddpg (\w+) (\w+):[^<>]*-->\s*")
_FILE = re.compile(r"<!-- ddpg-file (\S+) (\w+) -->")
_COMMENT = re.compile(rf"{_START.pattern}|<!-- ddpg end -->\s*|{_FILE.pattern}")
_LAYOUT = re.compile(rf"[\s{re.escape(string.punctuation)}]")
LONGEST = 300  # lines in a part


class Converted(NamedTuple):
    words: str  # all that the student wrote, with marks where our parts stood
    altered: list[str]  # parts that were not as we left them, so are kept in part as the student's


def commented_editions(report: str) -> list[Edition]:
    """The record that format 2's comments amount to, if it has any."""
    if not _COMMENT.search(report):
        return []
    edition = {name: [checksum] for name, checksum in _FILE.findall(report)}
    for start in _START.finditer(report):
        name, checksum = start.groups()
        lines = report[start.end() :].splitlines(keepends=True)[:LONGEST]
        without_prose = [line for line in lines if re.match(r"[-*+] |[|!\n]", line)]
        for part in (*accumulate(lines), *accumulate(without_prose)):
            words = re.sub(r"\s|:?--+:?", "", re.sub(r"(?m)^[*+] ", "- ", part))
            if _digest(words) == checksum:
                edition[name] = list(map(_fingerprint, _passages(_COMMENT.sub("", part).strip())))
                break
    return [edition]


def converted(report: str, editions: list[Edition]) -> Converted:
    pictures = {_fingerprint(str(each)): name for name, each in PICTURES.items()}
    known = {f: name for each in editions for name in TEXTS for f in each.get(name, [])} | pictures
    passages = [list(_split(each, known)) for each in _passages(_COMMENT.sub("", report))]
    present = {_fingerprint(piece) for pieces in passages for piece in pieces}
    latest, altered = set(pictures), []
    for name in TEXTS:
        versions = [set(each[name]) - set(pictures) for each in editions[::-1] if name in each]
        whole = [each for each in versions if each <= present]
        latest.update(*(whole or versions)[:1])
        if not whole:
            altered.append(name)

    words: list[str] = []
    for pieces in passages:
        for piece in pieces:
            found = _fingerprint(piece)
            # With a line typed against it, a passage outlived its report. Any other copy of one
            # is the student's quotation.
            outlived = found in known and len(pieces) > 1
            if piece.startswith(">") or not (found in latest or outlived):
                words.append(piece)
                continue
            latest.discard(found)
            line = f"{mark(known[found])}\n\n"
            if found in pictures and line in words:  # a caption was typed under this copy
                words.remove(line)
            if line not in words:
                words.append(line)
            elif words[-1].strip() == f"## {known[found].title()}":  # we had added it for this copy
                words.pop()
            else:
                words.append("\n")
    text = "".join(words).replace("this line with your own", f"this line in {WORDS} with your own")
    return Converted(f"{HOW}\n{_with_every_mark(text)}", altered)


def _with_every_mark(text: str) -> str:
    text = re.sub(r"(\}\}\n\n)\n+", r"\1", text).rstrip("\n") + "\n"
    for name in TEXTS:
        if name not in marks_in(text):
            text += f"\n## {name.title()}\n\n{mark(name)}\n"
    before = mark("result")
    for name in PICTURES:
        if name not in marks_in(text):
            text = text.replace(before, f"{before}\n\n{mark(name)}", 1)
        before = mark(name)
    return text


def _passages(text: str) -> list[str]:
    """Its paragraphs, tables and bullets, each with the blank lines after it. They join to it."""
    found: list[list[str]] = []
    ended = True
    for line in text.splitlines(keepends=True):
        if not found or (line.strip() and ended) or line.startswith(("- ", "* ", "+ ")):
            found.append([])
        found[-1].append(line)
        ended = not line.strip()
    return ["".join(lines) for lines in found]


def _split(passage: str, known: Container[str]) -> Iterator[str]:
    """A passage of ours, apart from any lines that were typed straight above it or under it."""
    lines = passage.splitlines(keepends=True)
    for start in range(min(len(lines), LONGEST)):
        runs = list(accumulate(lines[start : start + LONGEST]))
        if ours := next((run for run in reversed(runs) if _fingerprint(run) in known), None):
            above = "".join(lines[:start])
            yield from filter(None, (above, ours, passage[len(above + ours) :]))
            return
    yield passage


def _fingerprint(passage: str) -> str:
    """By its words alone, so that it is known again after a formatter has been at it."""
    return _digest(_LAYOUT.sub("", html.unescape(passage)))


def _digest(words: str) -> str:
    return hashlib.sha256(words.encode()).hexdigest()[:12]
