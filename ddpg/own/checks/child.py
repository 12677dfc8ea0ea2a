"""The process in which a reader's agent runs. It writes each answer as soon as it has it."""

import json
import os
import pickle
import sys
import threading
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from ...errors import UserError
from ...support.sources import IMPORTED
from ...variants import table  # noqa: F401 (it imports every module that may be patched)
from ..importing import Source, load
from ..places import Place, here
from .case import Case
from .examine import examine
from .process import ANSWERS, JOB
from .reading import reading
from .results import FAULT, WARNING
from .subject import Subject, Unbuilt

HUNG = 1 / 3  # of the time, spent in one call


def main(folder: Path) -> NoReturn:
    job = pickle.loads((folder / JOB).read_bytes())
    sys.path[:], sys.dont_write_bytecode = job["path"], True
    del sys.argv[1:]  # their file may parse it
    warnings.simplefilter("ignore")

    def answer(value: object) -> None:
        with (folder / ANSWERS).open("a") as file:
            file.write(json.dumps(value) + "\n")

    code = job["code"]
    fresh = (
        partial(load, code, afresh=True)
        if isinstance(code, Source)
        else partial(pickle.loads, code)
    )
    subject = Subject(fresh, job["seconds"], job.get("keys", {}))
    _patch(pickle.loads(job["patches"]))

    def watch() -> NoReturn:
        while time.time() < job["deadline"] and not _hangs(subject):
            time.sleep(0.1)
        if said := _last_words(subject, "task" in job):
            answer(said)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    try:
        if "task" in job:
            for found in reading(subject, job["task"]):
                answer(found)
        else:
            for check in examine(Case(subject, job["arms"]), job["only"]):
                answer(check)
    except Unbuilt as error:
        answer({"error": str(error), "place": error.place, "cure": error.cure})
    except UserError as error:
        answer({"error": str(error), "place": None, "cure": ""})
    os._exit(0)  # whatever threads it has started


def _patch(replaced: dict[str, Any]) -> None:
    for name, value in replaced.items():
        owner, _, member = name.rpartition(".")
        classes = (vars(sys.modules[module]).get(owner) for module in IMPORTED)
        setattr(sys.modules.get(owner) or next(filter(None, classes)), member, value)


def _place() -> Place | None:
    return here(sys._current_frames()[threading.main_thread().ident or 0])


def _is_in_long_call(subject: Subject) -> bool:
    return time.monotonic() - subject.since > HUNG * subject.seconds and bool(_place())


def _hangs(subject: Subject) -> bool:
    return subject.is_running and not subject.learned and _is_in_long_call(subject)


def _last_words(subject: Subject, is_training: bool) -> object:
    """If it is stopped in one long call of the agent's, where that call is."""
    if not _is_in_long_call(subject):
        return None
    waited, place = time.monotonic() - subject.since, _place()
    text = f"It was stopped after {waited:.0f} s in {subject.doing}"
    if is_training or not subject.is_running:
        cure = 'If the file trains, or waits, put that under `if __name__ == "__main__":`.'
        return {"error": f"{text}.", "place": place, "cure": cure * (not subject.is_running)}
    if subject.learned:
        return "running", WARNING, f"{text}, which was still making updates. Does it end?", place
    return "running", FAULT, f"{text}, which hangs. An episode needs a thousand such calls.", place


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    finally:
        os._exit(1)
