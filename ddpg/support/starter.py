"""The notebook, and the files that it reads or links to.

A checkout has them at its top level. Building a wheel copies them into the package, and runs this
file alone for that: it imports nothing of ours.
"""

from pathlib import Path

PACKED = "starter"  # their folder in an installed package
PATTERNS = (
    "*.ipynb",
    "settings.json",
    "checkpoint_*.pth",
    "Report.md",
    "docs/[!.]*",
    "examples/*.json",
    "examples/*.py",
    "results/**/[!.]*",
    "studies/*.json",
    "studies/*/results.*",
    "studies/*/*.png",
)


def starter_files() -> dict[Path, Path]:
    """From each file's place beside the notebook to where it lies now."""
    package = Path(__file__).parent.parent
    top = package / PACKED if (package / PACKED).is_dir() else package.parent
    found = sorted(file for pattern in PATTERNS for file in top.glob(pattern) if file.is_file())
    return {file.relative_to(top): file for file in found}
