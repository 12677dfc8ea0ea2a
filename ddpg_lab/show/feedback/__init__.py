"""A page of feedback for each student of a class, and an index of them for the instructor."""

import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from tqdm import tqdm

from unity_reacher.paths import user_path

from ...grading.table import Grades, printable
from .folder import INDEX, Folder
from .student import contents

__all__ = ["Folder", "write_feedback"]

_TEMPLATES = Environment(
    loader=PackageLoader(__name__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["printable"] = printable


def write_feedback(grades: Grades, out: str | Path) -> Path:
    """Write the pages into a folder of their own. Returns the index, which names everyone."""
    folder = Folder(user_path(out))
    rows = [row for row in grades.rows if row.counts]
    names = _page_names([row.student for row in rows])
    folder.keep_only(names.values())
    for row in tqdm(rows, unit="page", leave=False):
        page = _TEMPLATES.get_template("student.html").render(contents(row, grades))
        folder.write(names[row.student], page)
    rows.sort(key=lambda row: -grades.work[row.student].urgency)
    index = _TEMPLATES.get_template("index.html").render(rows=rows, grades=grades, pages=names)
    folder.write(INDEX, index)
    return folder.path / INDEX


def _page_names(students: list[str]) -> dict[str, str]:
    """Names that every system allows, and that differ even where capitals do not count."""
    names, taken = {}, {INDEX}
    for student in students:
        stem = re.sub(r"\W+", "_", student)[:50].strip("_") or "student"
        name, number = f"{stem}_feedback.html", 1
        while name.casefold() in taken:
            name = f"{stem}_{(number := number + 1)}_feedback.html"
        taken.add(name.casefold())
        names[student] = name
    return names
