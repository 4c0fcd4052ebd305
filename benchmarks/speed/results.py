"""What a benchmark reports, and how it is printed."""

from dataclasses import dataclass


class BenchmarkError(Exception):
    """A run did not do the work that it was to be timed on."""


@dataclass(frozen=True)
class Result:
    """A ratio with a bound is a target; one without is there for comparison."""

    work: str
    ratio: float
    figures: str
    least: float | None = None
    most: float | None = None
    excused: bool = False
    """The target has a stated alternative, which applies and is judged in its place."""

    @property
    def is_short(self) -> bool:
        reached = (self.least is None or self.ratio >= self.least) and (
            self.most is None or self.ratio <= self.most
        )
        return not reached and not self.excused

    def line(self) -> str:
        bounds = {"at least": self.least, "at most": self.most}
        target = " ".join(f"{word} {n:g}" for word, n in bounds.items() if n is not None)
        verdict = "MISS" if self.is_short else "n/a" if self.excused else "ok" if target else ""
        return _line(self.work, f"{self.ratio:.3f}", target, verdict, self.figures)


def check(work: str, holds: bool, figures: str = "") -> Result:
    """A yes or no, as 1 or 0."""
    return Result(work, float(holds), figures, least=1)


def rates(ours: float, theirs: float) -> str:
    return f"{ours:,.0f} and {theirs:,.0f} a CPU-second"


def _line(work: str, ratio: str, target: str, verdict: str, figures: str) -> str:
    return f"{work:<62}{ratio:>8}  {target:<14}{verdict:<6}{figures}".rstrip()


HEADING = _line("Work / what it is measured against", "Ratio", "Target", "", "Figures")
