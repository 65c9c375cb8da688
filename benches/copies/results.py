"""What was measured, as it is printed and kept in JSON."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

Outcome = Literal["ok", "other rows", "stopped", "failed", "not run", "no path"]
HEADER = f"  {'':48} {'wall (s)':>15} {'client CPU (s)':>14} {'peak (MB)':>9}"


@dataclass(frozen=True)
class Result:
    side: str
    role: str
    setting: str
    outcome: Outcome
    wall_seconds: float = 0
    """Of a side that was stopped, when that was."""
    cpu_seconds: float = 0
    peak_megabytes: float = 0
    runs: int = 0
    note: str = ""

    @property
    def label(self) -> str:
        return f"{self.side} ({self.setting})" if self.setting else self.side

    @property
    def time(self) -> str:
        if self.outcome == "stopped":
            return f"more than {math.floor(self.wall_seconds * 10) / 10}"
        return f"{self.wall_seconds:.2f}"

    def __str__(self) -> str:
        if self.outcome == "stopped":
            return f"  {self.label:48} {self.time:>15}"
        figures = f"{self.time:>15} {self.cpu_seconds:14.2f} {self.peak_megabytes:9.0f}  " if self.runs else ""
        remark = f"{self.outcome}: {self.note}" if self.note else ""
        return f"  {self.label:48} {figures}{remark}".rstrip()


@dataclass
class Comparison:
    case: str
    title: str
    scale: float
    rows: int
    results: list[Result] = field(default_factory=list)
    target: str = ""
    verdict: str = ""

    def of(self, who: str) -> list[Result]:
        """The results of a role, or of a side."""
        return [each for each in self.results if who in (each.role, each.side)]

    def best(self, who: str) -> Result | None:
        """The fastest that left the right rows, unless one that was stopped earlier might have been faster."""
        timed = [each for each in self.of(who) if each.outcome in ("ok", "stopped")]
        return min(timed, key=lambda each: (each.wall_seconds, each.outcome != "ok"), default=None)

    def speed(self, who: str) -> float | None:
        """How many times as fast as they Syncform is. Below 1, it is slower."""
        own, other = self.best("syncform"), self.best(who)
        return other.wall_seconds / own.wall_seconds if own and other else None

    def time_against_server(self) -> str:
        speed = self.speed("server")
        return f"{1 / speed:.2f}×" if speed else ""

    def speed_against(self, who: str) -> str:
        speed, peer = self.speed(who), self.best(who)
        return f"{'more than ' * (peer.outcome == 'stopped')}{speed:.2f}×" if speed and peer else ""


@dataclass(frozen=True)
class Report:
    machine: str
    versions: dict[str, str]
    comparisons: list[Comparison] = field(default_factory=list)

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")

    @staticmethod
    def load(file: Path) -> Report:
        report = json.loads(file.read_bytes())
        for each in report["comparisons"]:
            each["results"] = [Result(**result) for result in each["results"]]
        return Report(**report | {"comparisons": [Comparison(**each) for each in report["comparisons"]]})
