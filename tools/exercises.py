"""Make the student's copy of the exercises from their source, with nbgrader."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ddpg_lab.support.files import write_atomically

COURSE, ASSIGNMENT, NOTEBOOK = Path("exercises"), "write_ddpg", "Write_DDPG.ipynb"
SOURCE, STUDENTS = COURSE / "source" / ASSIGNMENT / NOTEBOOK, COURSE / NOTEBOOK


def nbgrader(course: Path, *arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "nbgrader", *arguments], cwd=course, check=True)


def generated(course: Path) -> Path:
    """The student's copy, in a copy of the course: nbgrader also writes a gradebook there."""
    shutil.copytree(COURSE / "source", course / "source")
    shutil.copy(COURSE / "nbgrader_config.py", course)
    nbgrader(course, "generate_assignment", ASSIGNMENT)
    return course / "release" / ASSIGNMENT / NOTEBOOK


def main() -> None:
    with tempfile.TemporaryDirectory() as course:
        write_atomically(STUDENTS, generated(Path(course)).read_text("utf-8"))


if __name__ == "__main__":
    main()
