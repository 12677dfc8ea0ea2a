"""A reader's own learner: a class, or `FILE.py:Class`. It runs only when the user names it."""

import ast
import inspect
import linecache
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from unity_reacher.paths import user_path

from ..errors import UserError, as_typed, in_notebook
from ..learner import Learner
from ..support.sources import class_members, digest, member_digest, source_digest
from ..variants.table import own_classes

Named = type[Learner] | str | Path | None
MAX_SOURCE_BYTES = 1_000_000
NAMED: dict[str, type[Learner]] = {}  # by digest: all that the user has named in this process
_loaded: dict[str, ModuleType] = {}
_files: set[str] = set()


class Source(NamedTuple):
    """A learner's file, and the files beside it that it imports. Reading them runs nothing."""

    file: Path
    name: str
    texts: dict[str, bytes]  # by path from the file's folder

    @property
    def digest(self) -> str:
        marks = sorted(source_digest(text) for text in self.texts.values())
        return digest((self.name, marks))


def read_source(spec: str | Path, folder: Path = Path()) -> Source:
    text, _, name = str(spec).rpartition(":")
    if not text or not name.isidentifier():
        raise UserError(f"A learner is named as FILE.py:Class, not as {str(spec)!r}")
    file = (folder / user_path(text)).absolute()
    if not file.is_file():
        raise UserError(f"There is no file {file} for the learner {name}")
    texts: dict[str, bytes] = {}
    waiting = [file]
    while waiting:
        path = waiting.pop()
        key = path.relative_to(file.parent).as_posix()
        if key not in texts:
            tree, texts[key] = _parse(path)
            waiting += _imported(tree, path, file.parent)
    return Source(file, name, texts)


def _parse(path: Path) -> tuple[ast.Module, bytes]:
    if path.stat().st_size > MAX_SOURCE_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_SOURCE_BYTES:,} bytes")
    text = path.read_bytes()
    try:
        compile(text, path, "exec")  # finds more than parsing alone does
    except (SyntaxError, ValueError) as error:
        shown = "".join(traceback.format_exception_only(error)).rstrip()
        raise UserError(f"{path} is not valid Python in UTF-8:\n{shown}") from None
    return ast.parse(text), text


def _imported(tree: ast.Module, path: Path, folder: Path) -> list[Path]:
    wanted = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            wanted += [(folder, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            root = path.parents[node.level - 1] if node.level else folder
            wanted += [(root, f"{node.module or ''}.{alias.name}") for alias in node.names]
    found = []
    for root, dotted in wanted:
        if dotted.partition(".")[0] != "ddpg":
            for part in filter(None, dotted.split(".")):
                root /= part
                found += [root.with_name(f"{part}.py"), root / "__init__.py"]
    return [each for each in found if each.is_relative_to(folder) and each.is_file()]


def resolve(learner: Named) -> type[Learner] | None:
    """The class that the user means."""
    if learner is None:
        return None
    kind: object = load(read_source(learner)) if isinstance(learner, str | Path) else learner
    if not (isinstance(kind, type) and issubclass(kind, Learner)):
        what = f"The class {kind.__name__}" if isinstance(kind, type) else f"{kind!r:.60}"
        raise UserError(f"{what} is no learner: give a subclass of ddpg.agent.Agent")
    if inspect.isabstract(kind):
        missing = ", ".join(sorted(kind.__abstractmethods__))
        raise UserError(f"The learner {kind.__name__} lacks these methods: {missing}")
    NAMED[digest_of(kind)] = kind
    return kind


def load(source: Source) -> Any:
    """Run the file, as Python would run a script, unless this version of it has run already."""
    key = f"ddpg_learner_{digest((source.file, source.texts))}"
    if key not in _loaded:
        folder = source.file.parent
        paths = {str(folder / name) for name in source.texts}
        _files.update(paths)
        for name, other in list(sys.modules.items()):  # earlier versions of what it imports
            stem = name.replace(".", "/")
            beside = {f"{stem}.py", f"{stem}/__init__.py"} & source.texts.keys()
            if beside and name != "__main__" and getattr(other, "__file__", None) in _files:
                del sys.modules[name]
        sys.path[:] = [str(folder), *(each for each in sys.path if each != str(folder))]
        sys.path_importer_cache.pop(str(folder), None)
        linecache.checkcache()
        module = sys.modules[key] = ModuleType(key)
        module.__file__ = str(source.file)
        exec(compile(source.texts[source.file.name], source.file, "exec"), vars(module))
        vars(module)["__ddpg_source__"] = source
        _loaded[key] = module
    found = vars(_loaded[key])
    if source.name not in found:
        classes = [n for n, v in found.items() if isinstance(v, type) and v.__module__ == key]
        raise UserError(
            f"{source.file} has no class {source.name}. It has: {', '.join(classes) or 'none'}"
        )
    return found[source.name]


def source_of(kind: type) -> Source | None:
    source = getattr(sys.modules.get(kind.__module__), "__ddpg_source__", None)
    return source and source._replace(name=kind.__name__)


def is_own(kind: type) -> bool:
    """Whether a class comes from a cell, a script, or a learner's files."""
    home = sys.modules.get(kind.__module__)
    homes = {"__main__", *(c.__module__ for each in NAMED.values() for c in own_classes(each))}
    return kind.__module__ in homes or getattr(home, "__file__", None) in _files


def digest_of(kind: type) -> str:
    if source := source_of(kind):
        return source.digest
    members = [item for each in own_classes(kind) for item in class_members(each).items()]
    return digest((kind.__name__, [(name, member_digest(value)) for name, value in members]))


def as_named(learner: Named) -> str:
    """As the user gave it: a class's name, "FILE.py:Class", or nothing."""
    return learner.__name__ if isinstance(learner, type) else str(learner or "")


def how_to_name(recorded: dict[str, Any]) -> str:
    """What to type, for the learner in a run's record."""
    if in_notebook() and not recorded["file"]:
        return f"learner={recorded['name']}"
    return as_typed("learner", f"{recorded['file'] or 'FILE.py'}:{recorded['name']}")


def arose_in_own_code(error: BaseException) -> bool:
    return any(frame.filename in _files for frame in traceback.extract_tb(error.__traceback__))
