"""What a comparison finds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from .._errors import Error, printable
from .._model import Document, Model, counted
from .._notebook import Displayed
from .._options import StrPath

if TYPE_CHECKING:
    from .distance import Distance

Status = Literal["starts", "differs", "carried", "agrees"]

_ROWS_SHOWN = 12
_NAMES_SHOWN = 5


@dataclass
class Finding:
    """One value of the ONNX model, beside the reference's."""

    name: str
    module: str
    status: Status
    total: Distance | None
    """None if there is nothing to hold it against."""
    own: Distance | None
    """With the reference given the ONNX model's values up to there."""
    alternatives: Sequence[str] = ()
    """Other modules in which it may start, as no value lies between them."""

    def document(self) -> Document:
        shown = self.own if self.status == "starts" else self.total
        return {
            "name": self.name,
            "module": self.module,
            "status": self.status,
            "snr_db": _snr(self.total),
            "own_snr_db": _snr(self.own),
            "max_difference": self.total and self.total.largest,
            "not_finite": self.total.not_finite if self.total else 0,
            "error": str(shown or "the reference gives nothing of its shape"),
            "alternatives": list(self.alternatives),
        }


@dataclass
class Findings:
    tolerance: float
    values: list[Finding]
    outputs: dict[str, Distance]
    unpaired: list[str]
    warnings: list[str] = field(default_factory=list)


class Comparison(dict[str, Any], Displayed):
    """The dict that `opscope.compare` returns. It prints as a report, and a notebook displays its picture."""

    __module__ = "opscope"
    _model: Model | None = None

    @classmethod
    def _of(cls, findings: Findings, model: Model) -> Comparison:
        values = [finding.document() for finding in findings.values]
        first = next((row for row in values if row["status"] == "starts"), None)
        outputs = [{"name": name, "snr_db": _snr(it), "error": str(it)} for name, it in findings.outputs.items()]
        comparison = cls(
            version=1,
            summary=_summary(first, findings),
            tolerance_db=findings.tolerance,
            first=first,
            values=values,
            outputs=outputs,
            unpaired=findings.unpaired,
            warnings=findings.warnings,
        )
        comparison._model = model
        return comparison

    def export(self, path: StrPath | None = None, **options: Any) -> Any:
        """Draws the ONNX model with the differences marked. It takes the keywords of `Model.export`."""
        if self._model is None:
            raise Error("this comparison has no model", "draw it with model.export(path, data=comparison)")
        return self._model.export(path, data=self, **options)

    def _draw(self) -> str:
        return str(self.export())

    def __reduce__(self) -> tuple[Any, ...]:
        """Models do not pickle."""
        return dict, (dict(self),)

    def __str__(self) -> str:
        starts = [row for row in self["values"] if row["status"] == "starts"]
        starts.sort(key=lambda row: -math.inf if row["not_finite"] else row["own_snr_db"] or -math.inf)
        lines = [self["summary"]]
        if len(starts) > 1:
            rows = [(row["module"], row["name"], row["error"]) for row in starts]
            lines += _section(f"Differences start in {len(starts):,} places; the worst first", rows)
        lines += _section("Outputs", [(row["name"], row["error"]) for row in self["outputs"]])
        if self["unpaired"]:
            lines += [
                "",
                f"No value was paired with {counted(len(self['unpaired']), 'module')}: {listed(self['unpaired'])}",
            ]
        return "\n".join(map(printable, lines))


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def _snr(distance: Distance | None) -> float | None:
    return distance.snr if distance and math.isfinite(distance.snr) else None


def _summary(first: Document | None, findings: Findings) -> str:
    if first is None:
        count = counted(len({finding.name for finding in findings.values}), "value")
        return f"They agree to {findings.tolerance:g} dB at each step, in {count}"
    others = f" (or {listed(first['alternatives'])})" if first["alternatives"] else ""
    return f"They first differ in {first['module'] or 'the top module'}{others}, at {first['name']}: {first['error']}"


def _section(title: str, rows: Sequence[Sequence[str]]) -> list[str]:
    shown = rows[:_ROWS_SHOWN]
    widths = [max(map(len, column)) for column in zip(*shown)]
    lines = ["  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in shown]
    more = [f"  and {len(rows) - len(shown):,} more"] if len(rows) > len(shown) else []
    return ["", title, *lines, *more] if rows else []
