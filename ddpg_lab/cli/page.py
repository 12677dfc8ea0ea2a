"""Turn an executed notebook into one HTML page, with its plots and replays."""

import argparse
from typing import Any

from unity_reacher.paths import user_path

from ..support.files import write_atomically
from .flags import check_suffix, only


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("notebook", type=user_path, help="Run its cells and save it first.")
    parser.add_argument("--out", type=user_path, metavar="FILE.html", required=True, dest="file")


def run(flags: dict[str, Any]) -> int:
    only(flags, "notebook", "file")
    check_suffix(flags["file"], ".html")

    from ..show.notebook import as_page

    write_atomically(flags["file"], as_page(flags["notebook"]))
    print(f"Saved {flags['file']}")
    return 0
