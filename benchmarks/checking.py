"""`ddpg check` on the whole catalogue: the bugs named, and the variations spared."""

import argparse
import statistics
import tempfile
import time
import warnings
from pathlib import Path

from ddpg_lab.support.tables import markdown_table

from .catalogue import NAMED, Entry
from .catalogue.bugs import BUGS
from .catalogue.variations import VARIATIONS


def judged(entry: Entry) -> dict[str, float]:
    began = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        report = entry.checked(Path(folder))
        faults = report.faults
        shown = str(faults[0].place) if faults else ""
    if [fault.name for fault in faults] != ([entry.check] if entry.check else []):
        print(f"{entry.shape}, {entry.what}: {[fault.name for fault in faults]}", flush=True)
    for check in report.checks:
        if check.result == "unfinished":
            print(f"{entry.shape}, {entry.what}: {check.name} is unfinished. {check.text}")
    is_bug = bool(entry.check)
    return {
        "bugs": is_bug,
        "named": is_bug and bool(faults),
        "by one fault": is_bug and len(faults) == 1,
        "with a line": is_bug and ", line " in shown,
        "fair variations": not is_bug,
        "called a fault": not is_bug and bool(faults),
        "seconds": time.process_time() - began,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(NAMED), help=", ".join(NAMED))
    warnings.simplefilter("ignore")
    rows, seconds = [], []
    for shape in parser.parse_args().shapes:
        found = [judged(entry) for entry in (*BUGS, *VARIATIONS) if entry.shape == shape]
        seconds += [each.pop("seconds") for each in found]
        rows.append([shape, *(sum(each[key] for each in found) for key in found[0])])
    rows.append(["all", *map(sum, list(zip(*rows, strict=True))[1:])])
    print(markdown_table(["shape", *found[0]], rows))
    print(f"CPU seconds for one: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}")
