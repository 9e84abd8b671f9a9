"""The faults that one reading of a policy finds."""

from collections.abc import Iterable

from provision.diagnostics import MOST_FAULTS, BadInput, Diagnostic

_LONGEST = 1_000


class Faults(list[Diagnostic]):
    """Ends the reading once there are as many as anyone is shown."""

    def append(self, fault: Diagnostic) -> None:
        super().append(Diagnostic(fault.at, _shortened(fault.cause), _shortened(fault.fix)))
        if len(self) >= MOST_FAULTS:
            raise BadInput(*self)

    def extend(self, faults: Iterable[Diagnostic]) -> None:
        for fault in faults:
            self.append(fault)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} ... {text[-_LONGEST // 2 :]}"
