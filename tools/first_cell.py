"""Write the first code cell of every notebook, which installs the project where it is missing.

A notebook that arrives alone can import nothing of ours, so each holds a copy of that cell. Set
`URL` here, or change the cell here, and run this.
"""

from pathlib import Path

import nbformat

from ddpg_lab.support.files import write_atomically

from . import exercises

URL = ""  # where pip finds this project, as in "git+https://HOST/OWNER/REPOSITORY"

ID = "install"
CELL = """import site
from importlib import invalidate_caches
from importlib.util import find_spec

URL = "{url}"  # where pip finds this project


def installed() -> bool:
    found = find_spec("ddpg_lab")  # one of its three packages
    return bool(found and found.origin)


if URL and not installed():
    %pip install --quiet "ddpg-reacher[widgets] @ $URL"
    site.main()  # finds what pip has added, so no restart is needed
    invalidate_caches()
if not installed():
    raise RuntimeError(
        "This project is not installed. Set URL above to its repository, as git+https://ADDRESS, "
        "or to a wheel that you have uploaded, as file:///PATH.whl. Then run this cell again."
    )"""


def notebooks() -> list[Path]:
    """Those that run from top to bottom. The student's copy stops at its first blank."""
    return [Path("Continuous_Control.ipynb"), Path("examples/Explore.ipynb"), exercises.SOURCE]


def put(notebook: nbformat.NotebookNode, url: str = URL) -> None:
    """Renew the cell, or add it before the first code."""
    cells = notebook.cells
    place = next(index for index, cell in enumerate(cells) if cell.cell_type == "code")
    if cells[place].id != ID:
        cells.insert(place, nbformat.v4.new_code_cell(id=ID))
    cells[place].source = CELL.format(url=url)


def main() -> None:
    for path in [*notebooks(), exercises.STUDENTS]:
        notebook = nbformat.read(path, as_version=4)
        put(notebook)
        write_atomically(path, nbformat.writes(notebook) + "\n")


if __name__ == "__main__":
    main()
