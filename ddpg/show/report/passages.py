"""Markdown as a row of passages, each of which is known again after a formatter has been at it."""

import hashlib
import html
import re
import string

Edition = dict[str, list[str]]  # the fingerprints of each part and file of one report

_LAYOUT = re.compile(rf"[\s{re.escape(string.punctuation)}]")


def passages(text: str) -> list[str]:
    """Its paragraphs, tables and bullets, each with the blank lines after it. They join to it."""
    found: list[str] = []
    ended = True
    for line in text.splitlines(keepends=True):
        if not found or (line.strip() and ended) or line.startswith(("- ", "* ", "+ ")):
            found.append("")
        found[-1] += line
        ended = not line.strip()
    return found


def fingerprint(passage: str) -> str:
    words = _LAYOUT.sub("", html.unescape(passage))
    return hashlib.sha256(words.encode(errors="surrogateescape")).hexdigest()[:12]


def fingerprints(text: str) -> list[str]:
    return list(map(fingerprint, passages(text)))
