"""Reports of earlier releases, which had no record. Comments in them marked what we wrote."""

import hashlib
import re
from itertools import accumulate

from .passages import Edition, fingerprints, passages

START = re.compile(r"<!-- ddpg (\w+) (\w+):[^<>]*-->\s*")
FILE = re.compile(r"<!-- ddpg-file (\S+) (\w+) -->")
MARK = re.compile(rf"{START.pattern}|<!-- ddpg end -->\s*|{FILE.pattern}")
LONGEST = 40  # passages in a part


def unmarked(text: str) -> tuple[str, list[Edition]]:
    """The text without its marks, and the record that they amount to, if it has any."""
    if not MARK.search(text):
        return text, []
    edition = {name: [checksum] for name, checksum in FILE.findall(text)}
    for start in START.finditer(text):
        name, checksum = start.groups()
        for part in accumulate(passages(text[start.end() :])[:LONGEST]):
            if _checksum(part) == checksum:
                edition[name] = fingerprints(MARK.sub("", part).strip())
                break
    return MARK.sub("", text), [edition]


def _checksum(part: str) -> str:
    """As it was taken, after undoing a formatter's bullets and its rules in tables."""
    words = re.sub(r"\s|:?--+:?", "", re.sub(r"(?m)^[*+] ", "- ", part))
    return hashlib.sha256(words.encode(errors="surrogateescape")).hexdigest()[:12]
