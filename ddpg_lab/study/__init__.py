"""Studies: variants x seeds, run on this machine or a Ray cluster, and compared with a base."""

from pathlib import Path

from filelock import FileLock, Timeout
from tqdm.auto import tqdm

from unity_reacher.paths import user_path

from ..errors import UserError, note
from .gathering import check_folder, gather
from .plan import read_plan
from .results import Results
from .workers import on_ray, on_this_machine

__all__ = ["Results", "run_study"]


def run_study(
    file: str | Path, out: str | Path, jobs: int | None = None, ray: str | None = None
) -> Results:
    """Run whatever `out` does not hold yet, then write the tables and the plot there."""
    if jobs is not None and jobs < 1:
        raise UserError(f"jobs must be at least 1, not {jobs}")
    if ray and jobs:
        note("jobs has no effect with ray: the cluster runs one on each of its cores.")
    out = user_path(out).absolute()
    check_folder(out)
    plan = read_plan(user_path(file), out)
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"{out} is in use: another study is running there") from None
    with held:
        waiting = [job for job in plan.jobs if not job.finished]
        failures = {}
        total = len(plan.jobs)
        with tqdm(total=total, initial=total - len(waiting), unit="run") as bar:
            for job, error in on_ray(waiting, ray) if ray else on_this_machine(waiting, jobs):
                if error:
                    failures[job.folder] = error
                    bar.write(f"{job.variant}, seed {job.seed} failed: {error}")
                bar.update()
        results = gather(plan, failures)
        results.save(out)
    return results
