"""The kernels' cache, on a small package that each test edits."""

import importlib
import os
import shutil
import sys
import tempfile

import numba
import pytest
from helpers import ROOT

from ddpg_lab import UserError
from unity_reacher import compiling

SOURCES = {
    "limits": "LIMIT, STEP, OTHER = 10, (1, 2), 0",
    "parts": """
from numba import njit
from . import limits
@njit(error_model="python")
def part(x):
    return x + limits.STEP[1]
def unused(): return 1
""",
    "main": """
from unity_reacher.compiling import compiled
from .limits import LIMIT
from .parts import part
@compiled()
def kernel(x):
    return part(x) * LIMIT
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return tmp_path / "toy"


@pytest.fixture
def notes(monkeypatch):
    said = []
    compiling._say_unsaved.cache_clear()
    monkeypatch.setattr(compiling, "note", said.append)
    return said


def imported(module="main", kernel="kernel"):
    for name in [name for name in sys.modules if name.split(".")[0] == "toy"]:
        del sys.modules[name]
    return getattr(importlib.import_module(f"toy.{module}"), kernel)


def start():
    """The answer after a fresh import, and whether it came from the cache."""
    kernel = imported()
    return kernel(1), bool(kernel.stats.cache_hits)


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("limits", "10", "20", (60, False)),
        ("limits", "(1, 2)", "(1, 3)", (40, False)),
        ("parts", "x +", "x -", (-10, False)),
        ("parts", '"python"', '"numpy"', (30, False)),
        ("main", "compiled()", "compiled(nogil=True)", (30, False)),
        ("limits", "), 0", "), 5", (30, True)),
        ("parts", "return 1", "return 2", (30, True)),
        ("main", "@compiled", "# A remark\n@compiled", (30, True)),
    ],
)
def test_exactly_the_edits_that_reach_a_kernel_compile_it_again(package, file, old, new, expected):
    assert start() == (30, False)
    (package / f"{file}.py").write_text(SOURCES[file].replace(old, new))
    assert start() == expected
    assert start() == (expected[0], True)
    assert len(list(package.rglob("*.nb[ic]"))) == 2


def test_an_edit_to_the_algebra_alone_reaches_the_physics(package):
    def fingerprint():
        return compiling.fingerprint(imported("simulator.physics", "step"))

    left_out = shutil.ignore_patterns("__*__*")
    shutil.copytree(ROOT / "unity_reacher", package, ignore=left_out, dirs_exist_ok=True)
    before, algebra = fingerprint(), package / "simulator" / "algebra.py"
    assert fingerprint() == before
    algebra.write_text(algebra.read_text().replace("a[0] * b[0] +", "a[0] * b[0] -"))
    assert fingerprint() != before


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cut_off_cache_is_made_anew(package, suffix, share):
    start()
    (file,) = package.rglob(f"*.{suffix}")
    os.truncate(file, int(file.stat().st_size * share))
    assert [start(), start()] == [(30, False), (30, True)]


@pytest.mark.parametrize("denied", [(tempfile, "TemporaryFile"), (os, "replace")])
def test_without_a_place_to_save_it_runs_and_names_the_cure(package, notes, monkeypatch, denied):
    def refuse(*args, **options):
        raise PermissionError

    monkeypatch.setenv("XDG_CACHE_HOME", str(package))
    monkeypatch.setattr(*denied, refuse)
    assert start() == (30, False)
    assert "NUMBA_CACHE_DIR" in notes[0]


def test_with_compiling_switched_off_the_switch_is_named(package, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    kernel = imported()
    with pytest.raises(UserError, match="NUMBA_DISABLE_JIT"):
        kernel(1)
