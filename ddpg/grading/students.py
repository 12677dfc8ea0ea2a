"""Telling whose each file is, from the names that a learning platform or an instructor gave."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .finding import Entry

# What each platform puts before the name of a student's file or folder.
ATTEMPT = "attempt|versuch|tentativ[aeo]|intento|poging"
PLATFORMS = {
    "Moodle": r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+_?",
    "Blackboard": rf"[^_]+_(?P<name>.+?)_({ATTEMPT})_\d{{4}}(-\d\d){{5}}_?",
    "Brightspace": r"(?P<id>\d+)-\d+ - (?P<name>.+?) ?- ",
    "Canvas, anonymous": r"(late_)?(?P<name>\d+)_\d{5,}_",
    "Canvas": r"(?P<name>.+?)(_late)?_(?P<id>\d+)_(\d+_|(text|link)\.html$)",
}
# Words that say what a file or folder is, and not whose.
COMMON = (
    "actor|critic|checkpoint|ckpt|model|weight|policy|network|agent|saved?|trained|best|final|last|"
    "report|readme|notebook|continuous|continuouscontrol|control|reacher|project|solution|p(?=2)|"
    "ddpg|td(?=3)|ppo|sac|d4pg|a2c|drl|drlnd|udacity|result|run|exp|experiment|output|log|"
    "snapshot|src|code|python|data|image|img|asset|doc|test|example|syllabus|rubric|assignment"
)
WORD = rf"(?i)(?<![^\W\d_])({COMMON})s?(?![^\W\d_])"
DOCUMENTS = {  # what the course asks for beside the weights, by a file's name
    "notebook": r".*\.ipynb",
    "report": r".*(report|write.?up).*\.(md|ipynb|html|txt|tex|odt)|(?!.*readme).*\.(pdf|docx?)",
    "readme": r".*read.?me.*",
}


class Owner(NamedTuple):
    name: str
    number: str = ""  # the platform's, which tells namesakes apart


@dataclass(eq=False)
class Student:
    name: str
    entries: list[Entry]
    number: str = ""

    def walk(self) -> Iterator[Entry]:
        return (entry for top in self.entries for entry in top.walk())

    def documents(self) -> dict[str, bool]:
        names = [_own_name(entry.name) for entry in self.walk() if entry.inside is None]
        return {
            kind: any(re.fullmatch(pattern, name, re.IGNORECASE) for name in names)
            for kind, pattern in DOCUMENTS.items()
        }


def students_of(named: list[Entry]) -> tuple[list[Student], list[Entry]]:
    """The students in what was named, and the files in there that are nobody's."""
    students: list[Student] = []
    for folder in dict.fromkeys(Path(entry.path).parent for entry in named):
        beside = [entry for entry in named if Path(entry.path).parent == folder]
        for owner, entries in _by_owner(beside, shared=False).items():
            owner = owner or Owner(folder.resolve().name)
            students += _opened(owner, entries, alone=len(named) == 1)
    claimed = {entry for student in students for entry in student.walk()}
    rest = [entry for top in named for entry in top.walk() if entry not in claimed]
    students += [
        Student(_stem(e), [Entry(e.name, e.path, problem=e.problem)]) for e in rest if e.problem
    ]
    _tell_apart(students)
    return students, [entry for entry in rest if entry.inside is None and not entry.problem]


def _opened(owner: Owner, entries: list[Entry], alone: bool) -> list[Student]:
    """A folder or an archive may hold a class. `alone` says that it has no neighbours."""
    first, whole = entries[0], [Student(owner.name, entries, owner.number)]
    sure = not alone or _exported(first.name)  # that the name is a student's, if there is only one
    if len(entries) > 1 or first.inside is None or (_exported(first.name) and not alone):
        return whole
    students = _within(first, owner.name)
    return whole if sure and len(students) == 1 else students


def _within(folder: Entry, name: str) -> list[Student]:
    """The students in a folder or an archive. If it is one student's project, they get `name`."""
    entries = folder.entries()
    folders = [entry for entry in entries if entry.inside is not None]
    wraps = len(folders) == 1 and not any(_is_work(e) for e in entries if e.inside is None)
    claims = _by_owner(entries, shared=not wraps)
    unnamed = claims.pop(None, [])
    students: list[Student] = []
    for owner, theirs in claims.items():
        assert owner
        if wraps and re.search(WORD, owner.name) and not _exported(theirs[0].name):
            owner = Owner(name)  # such as a repository's folder in a student's zip
        if len(folders) == 1 or _is_export(theirs[0]):
            students += _opened(owner, theirs, alone=len(claims) == 1)
        else:
            students.append(Student(owner.name, theirs, owner.number))
    if not students or _is_one_project(students, unnamed):
        return [Student(name, [folder])]
    students += [Student(e.name, [e]) for e in unnamed if e in folders and _holds_work([e])]
    loose = [e for e in unnamed if e.checkpoint or e.name.lower().endswith(".ipynb")]
    return students + [Student(name, loose)] * bool(loose)


def _is_one_project(seeming: list[Student], unnamed: list[Entry]) -> bool:
    """Whether work lies there under common names, beside that of at most one seeming student."""
    if any(_exported(student.entries[0].name) for student in seeming):
        return False
    if any(re.match(r"(?i)report\.", entry.name) for entry in unnamed):  # so loose files are its
        seeming = [s for s in seeming if any(entry.inside for entry in s.entries)]
    return _holds_work(unnamed) and sum(_holds_work(s.entries) for s in seeming) < 2


def _is_export(folder: Entry) -> bool:
    """Whether a platform named all the work in it, as in one section's download."""
    owners = {_exported(e.name) for e in folder.entries() if e.inside is not None or _is_work(e)}
    return len(owners) > 1 and None not in owners


def _by_owner(entries: list[Entry], shared: bool) -> dict[Owner | None, list[Entry]]:
    """Entries that lie side by side. With `shared`, a folder such as `models` has no owner."""
    owners = {entry: _owner(entry, shared) for entry in entries}
    known = sorted(filter(None, owners.values()), key=lambda owner: -len(owner.name))
    folders = [owner for entry, owner in owners.items() if owner and entry.inside is not None]
    claims: dict[Owner | None, list[Entry]] = {}
    for entry, owner in owners.items():
        if not owner:  # ada_notes.txt goes with ada_actor.pth
            owner = next((each for each in known if _begins(entry.name, each.name)), None)
        elif owner not in folders and not _exported(entry.name):  # and that with ada_project.zip
            alike = [each for each in folders if _before_words(each.name) == owner.name]
            owner = alike[0] if len(alike) == 1 else owner
        claims.setdefault(owner, []).append(entry)
    return claims


def _owner(entry: Entry, shared: bool) -> Owner | None:
    """What a name alone says."""
    if owner := _exported(entry.name):
        return owner
    if entry.inside is None:
        name = _before_words(_stem(entry))
        return Owner(name) if name and _is_work(entry) else None
    rest = re.sub(WORD, "", entry.name)
    is_common = rest != entry.name and not any(map(str.isalpha, rest))
    return None if is_common and shared and not entry.packed else Owner(_stem(entry))


def _prefix(name: str) -> re.Match[str] | None:
    for platform, pattern in PLATFORMS.items():
        found = re.match(pattern, name, re.IGNORECASE)
        if found and (platform != "Canvas" or _before_words(name)):  # not ddpg_256_128_actor.pth
            return found
    return None


def _exported(name: str) -> Owner | None:
    found = _prefix(name)
    return Owner(found["name"], found.groupdict().get("id", "")) if found else None


def _begins(name: str, first: str) -> bool:
    return name.startswith(first) and not name[len(first) :][:1].isalnum()


def _own_name(name: str) -> str:
    """As its student had called it."""
    found = _prefix(name)
    return name[found.end() :] if found else name


def _before_words(name: str) -> str:
    return re.split(WORD, name)[0].rstrip(" _-.")


def _stem(entry: Entry) -> str:
    is_folder = entry.inside is not None and not entry.packed
    return entry.name if is_folder else re.sub(r"(\.pth?)?(\.tar)?\.\w+$", "", entry.name)


def _is_work(file: Entry) -> bool:
    is_text = re.fullmatch(r"(?i)(?!.*readme).*\.(ipynb|py|pdf|docx?|md)", file.name)
    return bool(file.checkpoint or file.problem or is_text)


def _holds_work(entries: Iterable[Entry]) -> bool:
    """Whether they hold what only a student's project would: weights, a notebook or a report."""
    return any(
        entry.checkpoint or re.search(r"(?i)\.ipynb$|report.*\.(md|pdf)$", entry.name)
        for top in entries
        for entry in top.walk()
    )


def _tell_apart(students: list[Student]) -> None:
    """Namesakes get their platform's number, or else their path."""
    for mark in (lambda s: s.number, lambda s: s.entries[0].path):
        counts = Counter(student.name for student in students)
        for student in students:
            if counts[student.name] > 1 and mark(student):
                student.name += f" ({mark(student)})"
