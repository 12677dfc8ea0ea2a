"""Execute the notebook, and make its run the published one: checkpoints, figures and report."""

import re
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from ddpg import Run, evaluate
from ddpg.runs.run import ABOUT, HISTORY, SCORES, SETTINGS
from ddpg.runs.saving import CURVE
from ddpg.runs.scores import solved_at
from ddpg.runs.weights import ACTOR_FILE, CRITIC_FILE
from ddpg.show.notebook import NO_KERNEL, without_widgets
from ddpg.show.replay import Replay
from ddpg.support.files import write_atomically, write_json

from . import docs

NOTEBOOK, RESULTS = Path("Continuous_Control.ipynb"), Path("results")
OURS = "*This output is from **our** published run, not from yours.*"
USES_RUN = re.compile(r'(?m)^[^#"\n]*\brun\b')  # in code, not in a comment or a string


def execute() -> tuple[nbformat.NotebookNode, Run | None]:
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("print(run.folder if run else '')"))
    NotebookClient(notebook, record_timing=False).execute()
    folder = notebook.cells.pop().outputs[0].text.strip()
    return notebook, Run(folder) if folder else None


def marked_as_ours(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Each output of the run says so. Running its cell clears that, with the output."""
    for cell in notebook.cells:
        if cell.get("outputs") and USES_RUN.search(cell.source):
            cell.outputs.insert(0, nbformat.v4.new_output("display_data", {"text/markdown": OURS}))
    return notebook


def main() -> None:
    notebook, run = execute()
    if not run:
        sys.exit('Nothing was published: the notebook trained no run. Set mode to "train".')
    if not solved_at(run.scores, run.target):
        sys.exit(f"Nothing was published. {run.summary()}")
    test = evaluate(run, arms=2000)
    animation = Replay({"DDPG, trained": run}, run.settings).animation("gif")

    shutil.rmtree(docs.PUBLISHED / "snapshots", ignore_errors=True)
    kept = [run.folder / name for name in (ABOUT, SETTINGS, HISTORY, SCORES, CURVE)]
    for path in [*kept, *run.folder.glob("*.pth"), *run.folder.glob("snapshots/*.pth")]:
        write_atomically(docs.PUBLISHED / path.relative_to(run.folder), path.read_bytes())
    write_json(docs.PUBLISHED / "test.json", asdict(test))
    write_atomically(RESULTS / "replay.gif", animation)
    for name in (ACTOR_FILE, CRITIC_FILE):
        write_atomically(Path(name), (run.folder / name).read_bytes())
    notebook = marked_as_ours(without_widgets(notebook, NO_KERNEL))
    write_atomically(NOTEBOOK, nbformat.writes(notebook) + "\n")
    docs.main()
    print(f"Published {run.folder}. {run.summary()}\nNoise-free: {test}")


if __name__ == "__main__":
    main()
