"""Where a study's runs are carried out: by joblib on this machine, or by Ray."""

import logging
import socket
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from joblib import Parallel, cpu_count, delayed

from ..envs import make_env
from ..errors import UserError
from ..evaluation import evaluate
from ..runs.run import SETTINGS, Run
from ..runs.saving import RESUME
from ..settings.loading import changed, load_settings
from ..support.files import write_atomically, write_json
from ..training import make_learner, train, train_episode
from .plan import TESTED, Job

Outcome = tuple[Job, str | None]  # with the error, if it failed


def carry_out(job: Job) -> Outcome:
    """Train a run, or the rest of it, and score its last actor on fresh goals."""
    try:
        if not job.finished:
            _warm_up()
            begun = (job.folder / SETTINGS).exists()
            run = Run(job.folder) if begun else Run.new(changed(job.settings, out=job.folder))
            for _ in train(run):
                pass
            result = evaluate(job.folder, job.settings, arms=job.test_arms)
            write_json(job.folder / TESTED, asdict(result))
        (job.folder / RESUME).unlink(missing_ok=True)  # mostly replay buffer: tens of MB a run
    except Exception as error:  # whatever it was, the other runs go on
        return job, f"{type(error).__name__}: {error}"
    return job, None


@cache
def _warm_up() -> None:
    """Compile before the clock starts, or a process's first run would look the slowest."""
    settings = load_settings(arms=1, updates_per_step=0.01)
    env = make_env(settings)
    train_episode(env, make_learner(settings, env), settings, 1)


def on_this_machine(jobs: Sequence[Job], processes: int | None) -> Iterator[Outcome]:
    waiting = list(jobs)
    pool = Parallel(processes or cpu_count(), return_as="generator_unordered", batch_size=1)
    try:
        for job, error in pool(delayed(carry_out)(job) for job in jobs):
            waiting.remove(job)
            yield job, error
    except BrokenExecutor:
        # One killed process takes the pool with it. Run the rest singly, to find whose it was.
        for job in waiting:
            try:
                yield from Parallel(2)([delayed(carry_out)(job)])
            except BrokenExecutor:
                yield job, "its process crashed or was killed, perhaps for lack of memory"


def carry_out_elsewhere(job: Job) -> tuple[dict[str, bytes], str | None]:
    """Run in a folder of this node's own, and return the files."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        _, error = carry_out(replace(job, folder=folder))
        paths = [path for path in folder.rglob("[!.]*") if path.is_file() and not error]
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}, error


def on_ray(jobs: Sequence[Job], address: str) -> Iterator[Outcome]:
    """Ray starts a run again, up to three times, if its worker or node dies."""
    if not jobs:
        return
    try:
        import ray
    except ImportError:
        raise UserError('--ray needs Ray. Install it: pip install "ray[client]"') from None
    _check_reachable(address)
    if ray.is_initialized():
        raise UserError("This process is already connected to Ray: call ray.shutdown() first")
    ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    try:
        task = ray.remote(num_cpus=1, max_retries=3)(carry_out_elsewhere)
        running = {task.remote(job): job for job in jobs}
        while running:
            (done,), _ = ray.wait(list(running))
            job = running.pop(done)
            try:
                files, error = ray.get(done)
            except ray.exceptions.RayError as failure:
                files, error = {}, str(failure)
            for name in sorted(files, key=lambda name: name == TESTED):
                write_atomically(job.folder / name, files[name])
            if files:
                (job.folder / RESUME).unlink(missing_ok=True)
            yield job, error
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself retries a wrong address for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("the form is HOST:PORT or ray://HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), timeout=5).close()
    except (OSError, ValueError) as error:
        raise UserError(f"No Ray cluster answers at {address!r}: {error}") from None
