"""The places where a hand-in's templates ask for the student's words."""

import re

PER_TEMPLATE = 3


def prompt(question: str, where: str = "") -> str:
    line = f"this line in {where}" if where else "this line"
    return f"> **Your turn.** {question} Replace {line} with your own words."


def unanswered(text: str) -> int:
    """How many prompts stand as we wrote them, with nothing under them before the next heading."""
    sections = re.split(r"(?m)^#", "\n".join(line.rstrip() for line in text.splitlines()))
    return sum(_is_prompt(section.rstrip().rpartition("\n\n")[2]) for section in sections)


def is_unfilled(text: str) -> bool:
    return unanswered(text) >= PER_TEMPLATE


def _is_prompt(paragraph: str) -> bool:
    """By its words alone: a formatter may have wrapped it, or changed its marks of emphasis."""
    words = re.findall(r"[^\W_]+", paragraph)
    return words[:2] == ["Your", "turn"] and words[-4:] == ["with", "your", "own", "words"]
