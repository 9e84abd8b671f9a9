"""One figure, and how it stands to its target."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Unit = Literal["seconds", "bytes", "rate", "count"]


class Row(Struct, frozen=True, omit_defaults=True):
    """The target bounds `ours / theirs`; or, with no peer, `ours` itself. A `speed_up` is `theirs / ours`."""

    work: str
    ours: float
    peer: str = ""
    theirs: float = 0
    unit: Unit = "seconds"
    at_most: float = 0
    at_least: float = 0
    speed_up: bool = False
    why: str = ""  # The profile, if the target is missed.

    @property
    def value(self) -> float:
        if not self.peer:
            return self.ours
        return self.theirs / self.ours if self.speed_up else self.ours / self.theirs

    @property
    def margin(self) -> float | None:
        """1 is on target, and more is better."""
        if self.at_most:
            return self.at_most / self.value
        return self.value / self.at_least if self.at_least else None

    @property
    def missed(self) -> bool:
        return self.margin is not None and self.margin < 1

    def explained(self, profile: Callable[[], str]) -> "Row":
        return replace(self, why=profile()) if self.missed else self

    def cells(self) -> tuple[str, ...]:
        """The work, our figure, the peer's, the ratio, the target and the verdict."""
        bound, faster = self.at_most or self.at_least, " faster" * self.speed_up
        limit = f"{bound:.3g}x{faster}" if self.peer else _amount(bound, self.unit)
        return (
            self.work,
            _amount(self.ours, self.unit),
            self.peer and f"{self.peer}: {_amount(self.theirs, self.unit)}",
            self.peer and f"{self.value:.{2 if self.value < 20 else 0}f}x{faster}",
            f"{'≤' if self.at_most else '≥'} {limit}" if bound else "",
            "**missed**" if self.missed else "met" if bound else "",
        )


def memory(work: str, peak: float) -> Row:
    return Row(f"{work}, peak memory", peak, unit="bytes", at_most=500e6)


def _amount(number: float, unit: Unit) -> str:
    if unit == "seconds":
        scale, name = (1, "s") if number >= 1 else (1e3, "ms") if number >= 1e-3 else (1e6, "µs")
        return f"{float(f'{number * scale:.3g}'):,g} {name}"
    return {"bytes": f"{number / 1e6:,.0f} MB", "rate": f"{number:,.0f}/s", "count": f"{number:,.0f}"}[unit]
