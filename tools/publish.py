"""Execute the notebook, and make its run the published one: checkpoints, figures and report."""

import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from ddpg import Run, evaluate
from ddpg.runs.run import ABOUT, SCORES, SETTINGS
from ddpg.runs.saving import CURVE
from ddpg.runs.scores import solved_at
from ddpg.runs.weights import ACTOR_FILE, CRITIC_FILE
from ddpg.show.replay import Replay
from ddpg.support.files import write_atomically, write_json

from . import docs

NOTEBOOK, RESULTS = Path("Continuous_Control.ipynb"), Path("results")
WIDGET = "application/vnd.jupyter.widget-view+json"


def execute() -> tuple[nbformat.NotebookNode, Run]:
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("print(run.folder)"))
    NotebookClient(notebook, record_timing=False).execute()
    return notebook, Run(notebook.cells.pop().outputs[0].text.strip())


def for_static_viewers(notebook: nbformat.NotebookNode) -> str:
    """Widgets need a kernel, and their saved state makes GitHub refuse a notebook."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if WIDGET in output.get("data", {}):
                output.data = {"text/markdown": "*Controls appear here when you run the cell.*"}
    return nbformat.writes(notebook) + "\n"


def main() -> None:
    notebook, run = execute()
    if run.folder == docs.PUBLISHED:
        sys.exit('Nothing was published: the notebook trained no run. Set mode to "train".')
    if not solved_at(run.scores, run.settings.trainer_params.solved_score):
        sys.exit(f"Nothing was published. {run.summary()}")
    test = evaluate(run.folder, run.settings, arms=2000)
    animation = Replay({"": run.folder}, run.settings).animation("gif")

    shutil.rmtree(docs.PUBLISHED / "snapshots", ignore_errors=True)
    kept = [run.folder / name for name in (ABOUT, SETTINGS, SCORES, CURVE)]
    for path in [*kept, *run.snapshots.values()]:
        write_atomically(docs.PUBLISHED / path.relative_to(run.folder), path.read_bytes())
    write_json(docs.PUBLISHED / "test.json", asdict(test))
    write_atomically(RESULTS / "replay.gif", animation)
    for name in (ACTOR_FILE, CRITIC_FILE):
        write_atomically(Path(name), (run.folder / name).read_bytes())
    write_atomically(NOTEBOOK, for_static_viewers(notebook))
    docs.main()
    print(f"Published {run.folder}. {run.summary()}\nNoise-free: {test}")


if __name__ == "__main__":
    main()
