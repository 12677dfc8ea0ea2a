"""Where a study's runs are carried out: by joblib on this machine, or by Ray."""

import logging
import os
import socket
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from joblib import Parallel, cpu_count, delayed

from ..agent import Agent
from ..envs import make_env, task_of, trust
from ..errors import UserError, described, muted, note
from ..evaluation import evaluate
from ..learner import Learner
from ..own.edits import edits
from ..own.importing import load
from ..own.loading import arose_in_own_code, resolve
from ..runs.run import RESUME, Run, is_run
from ..settings.loading import changed, load_settings
from ..support.files import write_atomically, write_json
from ..training import train, train_episode
from ..variants.fast import standing_in
from .plan import TESTED, Job

Outcome = tuple[Job, str | None]  # with the error, if it failed


def carry_out(job: Job) -> Outcome:
    """Train a run, or the rest of it, and score its last actor on fresh goals."""
    try:
        if not job.finished:
            if edits() != job.edits:
                raise UserError("the code in ddpg/ is not the same there as where the study began")
            _warm_up(job.settings.agent_params.fast_update)
            own = load(job.learner) if job.learner else None
            with muted():
                _train_and_test(job, resolve(own))
        (job.folder / RESUME).unlink(missing_ok=True)  # mostly replay buffer: tens of MB a run
    except Exception as error:  # whatever it was, the other runs go on
        theirs = arose_in_own_code(error) and not isinstance(error, UserError)
        return job, traceback.format_exc() if theirs else f"{type(error).__name__}: {error}"
    return job, None


def _train_and_test(job: Job, own: type[Learner] | None) -> None:
    trust.remember(job.settings.env_params)
    run = Run(job.folder) if is_run(job.folder) else Run.new(changed(job.settings, out=job.folder))
    for _ in train(run, learner=own):
        pass
    result = evaluate(run, job.settings, learner=own, arms=job.test_arms)
    write_json(job.folder / TESTED, asdict(result))


@cache
def _warm_up(fast: bool) -> None:
    """Compile before the clock starts, or a process's first run would look the slowest."""
    if not edits():
        settings = load_settings(arms=1, updates_per_step=0.01)
        env = make_env(settings)
        agent = Agent(settings, task_of(env, settings))
        with standing_in(agent) if fast else nullcontext():
            train_episode(env, agent, settings)


def _end_with(parent: int) -> None:
    """However the study's process ends, its workers do not train on."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def on_this_machine(jobs: Sequence[Job], processes: int | None) -> Iterator[Outcome]:
    waiting = {job.folder: job for job in jobs}
    if jobs and jobs[0].patched:
        note("Code that was replaced in memory exists only here, so the runs go one at a time.")
        processes = 1
    watched = {"initializer": _end_with, "initargs": (os.getpid(),)}
    order = {"return_as": "generator_unordered", "batch_size": 1}
    try:
        pool = Parallel(processes or cpu_count(), **order, **watched)
        for job, error in pool(delayed(carry_out)(job) for job in jobs):
            del waiting[job.folder]
            yield job, error
    except BrokenExecutor:
        # One killed process takes the pool with it. Run the rest singly, to find whose it was.
        for job in waiting.values():
            try:
                yield from Parallel(2, **watched)([delayed(carry_out)(job)])
            except BrokenExecutor:
                yield job, "its process crashed or was killed, perhaps for lack of memory"


def carry_out_elsewhere(job: Job) -> tuple[dict[str, bytes], str | None]:
    """Run in a folder of this node's own, with the learner's files, and return the run's files."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, code, source = Path(scratch, "run"), Path(scratch, "code"), job.learner
        if source:
            for name, text in source.texts.items():
                write_atomically(code / name, text)
            source = source._replace(file=code / source.path)
        _, error = carry_out(replace(job, folder=folder, learner=source))
        paths = [path for path in folder.rglob("[!.]*") if path.is_file() and not error]
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}, error


def on_ray(jobs: Sequence[Job], address: str) -> Iterator[Outcome]:
    """Ray starts a run again, up to three times, if its worker or node dies."""
    if not jobs:
        return
    if jobs[0].patched:
        raise UserError("Code replaced in memory cannot go to a cluster: name a learner's file")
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
        raise UserError(f"No Ray cluster answers at {address!r}: {described(error)}") from None
