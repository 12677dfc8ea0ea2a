"""Try the project in a clean environment: with Colab's versions, or with our lower bounds.

    python -m tools.environments colab FOLDER --python python3.13
    python -m tools.environments lowest FOLDER --python python3.11

Each notebook, with the exercises solved, runs as the only file in an empty folder, and its first
cell installs a wheel of this checkout. That must replace no package. Then some of the tests run
there. FOLDER keeps the environment, of about 7 GB, for the next time.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import nbformat
from packaging.requirements import Requirement

from . import first_cell

COLAB = (  # in August 2026
    "gymnasium==1.3.* ipykernel==6.17.1 ipython==7.34.0 ipywidgets==7.7.1 numba==0.61.2 "
    "numpy==2.1.3 protobuf==5.29.* scipy==1.16.* torch==2.11.* grpcio matplotlib nbconvert"
)
FOR_TESTS = "hypothesis onnxruntime pytest"
TESTS = "document handing_in machines plots replay runs settings simulator unity"
VARIABLES = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def lower_bounds() -> list[str]:
    """Every requirement at its least version, but for the benchmarks' peers."""
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    extras = [
        each for name, each in project["optional-dependencies"].items() if name != "benchmarks"
    ]
    needs = map(Requirement, sum(extras, project["dependencies"]))
    return [
        f"{need.name}[{','.join(need.extras)}]=={bound.version}"
        for need in needs
        for bound in need.specifier
        if bound.operator == ">="
    ]


def call(python: str | Path, *arguments: str | Path, cwd: Path | None = None) -> None:
    subprocess.run([python, "-m", *arguments], cwd=cwd, env=VARIABLES, check=True)


def versions(python: Path) -> dict[str, str]:
    listing = subprocess.check_output([python, "-m", "pip", "list", "--format=json"], env=VARIABLES)
    return {each["name"]: each["version"] for each in json.loads(listing)}


def run_alone(python: Path, source: Path, wheel: Path, folder: Path) -> None:
    notebook = nbformat.read(source, as_version=4)
    first_cell.put(notebook, wheel.as_uri())
    folder.mkdir(parents=True)
    nbformat.write(notebook, folder / source.name)
    call(python, "pip", "uninstall", "--quiet", "--yes", "ddpg-reacher")
    call(python, "nbconvert", "--execute", "--inplace", source.name, cwd=folder)
    call(python, "ddpg_lab", "page", source.name, "--out", "page.html", cwd=folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("versions", choices=["colab", "lowest"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", default=sys.executable)
    flags = parser.parse_args()
    folder = flags.folder.absolute()
    python = folder / "venv" / "bin" / "python"
    pins = COLAB.split() if flags.versions == "colab" else lower_bounds()

    call(flags.python, "venv", folder / "venv")
    call(python, "pip", "install", "--quiet", *pins, *FOR_TESTS.split())
    before, work = versions(python), Path(tempfile.mkdtemp(dir=folder))
    call(sys.executable, "build", "--wheel", "--outdir", work)
    (wheel,) = work.glob("*.whl")
    for notebook in first_cell.notebooks():
        run_alone(python, notebook, wheel, work / notebook.stem)
    call(python, "pip", "install", "--quiet", f"{wheel}[notebook,unity]")
    after = versions(python)
    if replaced := [name for name in before if after.get(name) != before[name]]:
        sys.exit(f"Installing replaced {', '.join(replaced)}")
    print(f"Installing replaced nothing. The executed notebooks are in {work}", flush=True)
    call(python, "pip", "install", "--quiet", f"{wheel}[onnx]", *pins)
    call(python, "pip", "install", "--quiet", "--no-deps", "unityagents==0.4.0")
    call(
        python,
        "pytest",
        "-q",
        "--disable-warnings",
        "-k=not stable_baselines3",  # which would bring versions of its own
        *(f"tests/test_{name}.py" for name in TESTS.split()),
    )


if __name__ == "__main__":
    main()
