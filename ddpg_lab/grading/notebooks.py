"""A saved notebook as text, and whether a document is still as we shipped it. Nothing is run."""

import hashlib
import json
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, metadata
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UserError
from ..support.starter import starter_files

MAX_LINES = 300_000  # of saved output
OUR_RUN = r"runs/\S{1,40} .{0,40}Solved.*"  # no other run has its date
EARLIER = {  # what `digest` gives for the documents of the release before
    "cb84a6761166",  # the cells of Continuous_Control.ipynb
    "c796a4418d75",  # the line in which it names its run
    "be276bc72d3e",  # README.md
    "6fd79aeffa87",  # Report.md
    "1789e21d98f1",  # the cells of exercises/Write_DDPG.ipynb
    "1e9fa2dee2e5",  # the cells of exercises/source/write_ddpg/Write_DDPG.ipynb
    "2f260021172b",  # results/published/scores.csv
}


class Notebook(NamedTuple):
    code: str
    source: str  # of all cells
    outputs: list[str]  # of each cell

    def marks(self) -> list[str]:
        """Its whole output, and what would still show whose it was if some cells were run again."""
        printed = "".join(self.outputs)
        return [printed, *re.findall(OUR_RUN, printed)]


def read_notebook(text: str) -> Notebook:
    try:
        cells = json.loads(text)["cells"]
        sources = ["".join(cell.get("source", "")) for cell in cells]
        code = [s for s, cell in zip(sources, cells, strict=True) if cell["cell_type"] == "code"]
        outputs = ["".join(map(_shown, cell.get("outputs") or ())) for cell in cells]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UserError("it is damaged, or is no Jupyter notebook") from None
    if sum(output.count("\n") + output.count("\r") for output in outputs) > MAX_LINES:
        raise UserError(f"its output is over the limit of {MAX_LINES:,} lines")
    return Notebook("\n".join(code), "\n".join(sources), outputs)


def _shown(output: dict[str, Any]) -> str:
    if "text" in output:  # a piece of a stream, which may end within a line
        return "".join(output["text"])
    data = output.get("data", {})
    return "\n" + "".join(data.get("text/markdown") or data.get("text/plain", "")) + "\n"


def is_shipped(text: str) -> bool:
    """Whether we published it: a document, or the source or a mark of a notebook."""
    return digest(text) in _shipped()


def digest(text: str) -> str:
    return hashlib.sha256("".join(text.split()).encode(errors="replace")).hexdigest()[:12]


@cache
def _shipped() -> set[str]:
    texts = []
    with suppress(PackageNotFoundError):  # an installed package has its README only here
        texts.append(str(metadata("ddpg-reacher").json.get("description")))
    checkout = Path(__file__).parents[2]
    cloned = [checkout / "README.md", *checkout.glob("exercises/source/*/*.ipynb")]
    for file in [*starter_files().values(), *cloned]:
        with suppress(OSError, ValueError):
            if file.suffix == ".ipynb":
                notebook = read_notebook(file.read_text("utf-8"))
                texts += [notebook.source, *notebook.marks()]
            elif file.suffix in (".md", ".csv"):
                texts.append(file.read_text("utf-8"))
    return EARLIER | set(map(digest, texts))
