"""Asking another process about an agent.

There, its code can print, reseed, write files or hang, and disturb neither a kernel nor a folder.
"""

import io
import json
import marshal
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from ...errors import UserError
from ..importing import FILES, Source, read_source
from ..places import PACKAGE, Place, whose

SECONDS = 30.0
MARGIN = 0.1  # of the time, in which this process starts and the other one ends
JOB, ANSWERS = "job.pickle", "answers.jsonl"
CONFIGS = ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf"
MAX_CONFIG_BYTES = 1_000_000


def ask(agent: Any, seconds: float, **question: Any) -> list[Any]:
    """What `child.py` answers in the time."""
    began = time.time()
    code = read_source(agent) if isinstance(agent, str | Path) else agent
    others = {str(Path(file).parent) for file in FILES}  # where other agents were loaded from
    job = question | {
        "code": code if isinstance(code, Source) else _pickled(code),
        "patches": _patches(),
        "path": [str(Path(each).absolute()) for each in sys.path if each not in others],
        "seconds": seconds,
        "deadline": began + (1 - MARGIN) * seconds,
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder, work = Path(scratch), Path(scratch, "work")
        work.mkdir()
        for home in Path.cwd(), *([code.file.parent] if isinstance(code, Source) else []):
            _copy_configs(home, work)
        (folder / JOB).write_bytes(pickle.dumps(job))
        (folder / ANSWERS).touch()
        status = _run(folder, work, began + (1 - MARGIN / 2) * seconds - time.time())
        lines = (folder / ANSWERS).read_text().split("\n")[:-1]
    answers = [json.loads(line) for line in lines]
    for answer in answers:
        if isinstance(answer, dict) and "error" in answer:
            where = answer["place"] and f"Where: {Place(*answer['place'])}"
            raise UserError("\n".join(filter(None, [answer["error"], where, answer["cure"]])))
    if status:
        raise UserError(f"The agent's code ended the process that ran it, with status {status}")
    if status is None and not answers:
        raise UserError(f"The agent gave no answer in {seconds:g} seconds, and was stopped")
    return answers


def _run(folder: Path, work: Path, seconds: float) -> int | None:
    paths = [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "CUDA_VISIBLE_DEVICES": "",
        "MPLBACKEND": "agg",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, "-m", f"{__package__}.child", str(folder)]
    nothing: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with suppress(subprocess.TimeoutExpired):
        return subprocess.run(
            command, cwd=work, env=environment, timeout=seconds, **nothing
        ).returncode
    return None


def _copy_configs(home: Path, work: Path) -> None:
    """An agent may read its hyperparameters from a file that it names by a relative path."""
    for file in (*home.glob("*.*"), *home.glob("conf*/*.*")):
        with suppress(OSError):
            if file.suffix in CONFIGS and file.is_file() and file.stat().st_size < MAX_CONFIG_BYTES:
                copy = work / file.relative_to(home)
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(file, copy)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        """Code goes whole. cloudpickle would drop its file's name, by which its lines are found."""
        if isinstance(thing, CodeType):
            return marshal.loads, (marshal.dumps(thing),)
        return super().reducer_override(thing)


def _dumps(thing: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(thing)
    return file.getvalue()


def _pickled(thing: Any) -> bytes:
    """As it is in memory now, with all that it uses of the reader's other modules."""
    if not isinstance(thing, type | FunctionType):
        raise UserError(
            f"Give the agent's class, or a function that builds one, and not {thing!r:.60}"
        )
    home = getattr(sys.modules.get(thing.__module__), "__file__", None)
    folders = [Path.cwd(), *([Path(home).parent] if home else [])]
    with ExitStack() as undo:
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if not (isinstance(file, str) and name == module.__name__ and whose(file) == "reader"):
                continue
            if file in FILES or any(map(Path(file).is_relative_to, folders)):
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return _dumps(thing)
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            raise UserError(
                f"{thing.__name__} uses a global that cannot be copied to another process, such as "
                f"an open environment or file: {error}. Pass it what it needs as plain values."
            ) from None


def _patches() -> bytes:
    """What a notebook has replaced in the lesson's code."""
    if "ddpg.agent" not in sys.modules:
        return pickle.dumps({})
    from ..edits import check_current, replaced

    check_current()
    return _dumps(replaced())
