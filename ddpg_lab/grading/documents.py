"""What a student handed in beside the weights: which documents, which logs, and which claim."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UserError
from ..support.prompts import is_unfilled, unanswered
from . import claims
from .claims import Claim, Said
from .finding import Entry
from .logs import Log
from .notebooks import is_shipped, read_notebook
from .platforms import own_name

KINDS = {  # what the course asks for, by a file's name
    "notebook": r".*\.ipynb",
    "report": r".*(report|write.?up).*\.(md|ipynb|html|txt|tex|odt)|(?!.*readme).*\.(pdf|docx?)",
    "readme": r".*read.?me.*",
}
MAX_NOTEBOOKS = 20  # of one student, nearest first
FAR = 10.0  # between a log and a score. Noise, or Unity against the simulator, explains less
OTHER_TASK = r"Banana|Tennis|Crawler|Soccer|Pendulum|CartPole|Lunar|Bipedal|gym\w*\.make"


@dataclass
class Documents:
    has_rule: bool  # the task is the course's, so logs and claims were looked for
    found: dict[str, str] = field(default_factory=dict)  # a file's name, by its kind
    unfit: dict[str, str] = field(default_factory=dict)  # why a kind's file does not count
    remarks: list[str] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)
    claim: Claim | None = None
    program: str = ""  # the notebook or script that trains

    @property
    def log(self) -> Log | None:
        """The one that speaks for them: their claim's, or else our own record, or the longest."""
        if self.claim and self.claim.log and self.claim.log.scores():
            return self.claim.log
        logs = [log for log in self.logs if log.scores()]
        return max(logs, key=lambda log: (log.is_record, log.last - log.first), default=None)

    def against(self, score: float) -> str:
        """A remark, if the weights' score is far from what was logged."""
        if not (log := self.log):
            return ""
        end = min(values[max(values)] for values in log.scores().values())
        top = max(max(values.values()) for each in self.logs for values in each.scores().values())
        if end > score + FAR:
            return f"the log ends at {end:.1f}, but the weights score {score:.2f}"
        if top < score - 2 * FAR:  # a running mean lags far behind its agent
            return f"the log never passes {top:.1f}, but the weights score {score:.2f}"
        return ""


def read_documents(entries: Iterable[Entry], target: float | None) -> Documents:
    """Without a `target`, as on another task than the course's, no log or claim is read."""
    files = sorted((e for e in entries if e.inside is None), key=lambda e: len(Path(e.path).parts))
    reader = _Reader(files, target)
    notebooks = [file for file in files if "notebook" in _kinds(file)]
    unread = set(notebooks[MAX_NOTEBOOKS:])
    for file in files:
        if file not in unread:
            reader.read(file)
    if unread:
        remark = f"the limit of {MAX_NOTEBOOKS} notebooks left {len(unread):,} more unread"
        reader.documents.remarks.append(remark)
    return reader.finished()


class _Reader:
    def __init__(self, files: list[Entry], target: float | None) -> None:
        self.files, self.target, self.documents = files, target, Documents(target is not None)
        self.reported: dict[Path, Said] = {}  # by the folder of a hand-in of ours
        self.records: dict[Path, Log] = {}
        self.claims: list[Claim] = []
        self.programs: dict[str, int] = {}  # with the length of their logs

    def read(self, file: Entry) -> None:
        name, kinds, flaw = own_name(file.name), _kinds(file), ""
        try:
            if name.endswith("scores.csv") and file.file:
                self._record(file)
            elif name.endswith(".py") and file.file:
                self._script(name, file)
            elif kinds and not file.size:
                flaw = "is empty"
            elif "notebook" in kinds:
                flaw = self._notebook(name, file.text())
            elif kinds and file.file:
                flaw = self._prose(name, file)
        except UserError as error:
            self.documents.remarks.append(f"{name} was not read: {error}")
        for kind in kinds:
            if flaw:
                self.documents.unfit.setdefault(kind, f"{name} {flaw}")
            else:
                self.documents.found.setdefault(kind, name)

    def finished(self) -> Documents:
        documents = self.documents
        documents.unfit = {k: why for k, why in documents.unfit.items() if k not in documents.found}
        documents.program = max(self.programs, key=self.programs.__getitem__, default="")
        if self.target is not None:
            documents.logs += self.records.values()
            for folder, said in self.reported.items():
                said.log = self.records.get(folder)
            reported = [claims.judge(said, [], self.target) for said in self.reported.values()]
            # The notebook in a hand-in may be of another run.
            documents.claim = claims.best(reported or self.claims)
        return documents

    def _notebook(self, name: str, text: str) -> str:
        """Why it does not count, if it does not."""
        if not text.strip() or not (notebook := read_notebook(text)).source.strip():
            return "is empty"
        if not any(map(str.strip, notebook.outputs)) or any(map(is_shipped, notebook.marks())):
            if is_shipped(notebook.source):
                return "is ours, unchanged"
            self.programs[name] = 0
            return ""
        other = re.search(OTHER_TASK, notebook.code)
        if self.target is None or (other and "reacher" not in notebook.source.lower()):
            self.programs[name] = -1
            return ""
        logs, said = claims.read(notebook.outputs)
        for log in logs if other else ():
            log.doubt = "the notebook trains on other tasks too"
        trust_means = not _has_short_window(notebook.code)
        self.claims += [claims.judge(each, logs, self.target, trust_means) for each in said]
        self.documents.logs += logs
        self.programs[name] = max((log.last for log in logs), default=0)
        return ""

    def _prose(self, name: str, file: Entry) -> str:
        if not (text := file.text()).strip():
            return "is empty"
        if is_shipped(text):
            return "is ours, unchanged"
        line = re.search(r"(?m)^[-*+] [*_]{2}(Solved at episode (\d{1,7})\b.{0,80}?)[*_]{2}", text)
        if line and not re.search(r"Measured on: Gymnasium", text):
            self.reported.setdefault(Path(file.path).parent, Said(int(line[2]), line[1]))
        if is_unfilled(text):
            return "is our template, not filled in"
        if left := unanswered(text):
            self.documents.remarks.append(f"{name} leaves {left} of our questions unanswered")
        return ""

    def _script(self, name: str, file: Entry) -> None:
        """A hand-in of a run that no notebook made has its training code in `source`."""
        text = file.text()
        if re.search(r"(?i)env\w*\.step\(", text):
            self.programs.setdefault(name, -2)
        sources = (folder.parent for folder in Path(file.path).parents if folder.name == "source")
        records = {Path(each.path).parent for each in self.files if each.name == "generated.json"}
        if text.strip() and not records.isdisjoint(sources):
            self.documents.found.setdefault("notebook", "source")

    def _record(self, file: Entry) -> None:
        """The scores of a run of ours, as the environment paid them."""
        text = file.text()
        if not text.startswith("episode,score,") or is_shipped(text):
            return
        log = Log(is_record=True)
        try:
            for number, (episode, score, *_) in enumerate(csv.reader(text.split()[1:]), 1):
                if int(episode) != number or not abs(float(score)) < 1e9:
                    raise ValueError
                log.add(number, {"score": float(score)})
        except (ValueError, csv.Error):
            raise UserError("it is damaged") from None
        if log.series:
            self.records[Path(file.path).parent] = log


def _has_short_window(code: str) -> bool:
    """Whether each of its deques may hold fewer than 100: by a number, or by a name given one."""
    lengths = set(re.findall(r"maxlen *= *(\w+)", code))
    short = re.findall(r"\b(\w+) *= *\d{1,2}\b(?!\.)", code)
    return bool(lengths) and all(n in short or re.fullmatch(r"\d{1,2}", n) for n in lengths)


def _kinds(file: Entry) -> list[str]:
    name = own_name(file.name)
    return [kind for kind, pattern in KINDS.items() if re.fullmatch(pattern, name, re.IGNORECASE)]
