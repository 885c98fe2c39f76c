"""The keywords of `export`, for type checkers and on their way to the native module."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, TypeVar, Union

from . import _arrays
from ._errors import Error, warn

StrPath = Union[str, "os.PathLike[str]"]
Names = Union[str, Iterable[str]]
TextFormat = Literal["svg", "html", "dot", "netron", "hidet", "json", "layout"]
BinaryFormat = Literal["png", "pdf", "onnx"]
Direction = Literal["tb", "lr"]
Theme = Literal["light", "dark", "print"]
Page = Literal["figure", "slide", "column"]
Annotation = Literal["parameters", "shares", "shapes", "footnote"]
Style = Literal["operators", "values", "expression"]
Overlay = Union[StrPath, Mapping[str, Any]]

_Result = TypeVar("_Result")
Job = Callable[[dict[str, Any]], tuple[_Result, list[str]]]

_EXCLUSIONS = {
    "flat": ("depth", "expand", "collapse"),
    "around": ("depth", "expand", "collapse", "scope"),
}


class PictureOptions(TypedDict, total=False):
    flat: bool
    depth: int | None
    expand: Names
    collapse: Names
    unroll: bool
    scope: str | None
    around: str | None
    radius: int | None
    hide: Names
    direction: Direction
    theme: Theme
    width: int | None
    page: Page | None
    title: str | None
    labels: Mapping[str, str] | None
    omit: Annotation | Iterable[Annotation]


class ExportOptions(PictureOptions, total=False):
    color_by: str | None
    data: Overlay | None
    values: Overlay | None
    style: Style | None
    recursive: bool
    functions: bool
    net_drawer: bool
    shapes: Mapping[str, Sequence[int]] | None
    cut: Names
    prefix: str | None
    graph_attrs: Mapping[str, object] | None
    infer_shapes: bool
    checksums: bool


def call(job: Job[_Result], keywords: Mapping[str, Any]) -> _Result:
    """Gives the keywords to a native job, and issues its warnings."""
    _refuse_contradictions(keywords)
    options = dict(keywords)
    for keyword, content in (("data", "numbers by node"), ("values", "arrays by value")):
        if not isinstance(overlay := options.get(keyword), (str, os.PathLike, Mapping, type(None))):
            raise Error(f"{keyword} must be a path or a dict of {content}, not {type(overlay).__name__}")
    if isinstance(options.get("graph_attrs"), Mapping):
        options["graph_attrs"] = {key: str(value) for key, value in options["graph_attrs"].items()}
    has_overlay_in_memory = any(isinstance(options.get(keyword), Mapping) for keyword in _OVERLAY_WRITERS)
    result, warnings = _through_files(job, options) if has_overlay_in_memory else job(options)
    warn(*warnings)
    return result


def decoded(content: bytes, format: str | None) -> str | bytes:
    return content if (format or "svg").lower() in ("png", "pdf", "onnx") else content.decode()


def _through_files(job: Job[_Result], options: dict[str, Any]) -> tuple[_Result, list[str]]:
    """Each overlay's file is named after its keyword, so that messages name only that."""
    with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
        for keyword, write in _OVERLAY_WRITERS.items():
            if isinstance(options.get(keyword), Mapping):
                options[keyword] = write(Path(folder, keyword), options[keyword])
        try:
            result, warnings = job(options)
        except Error as error:
            raise Error(error.message.removeprefix(folder + os.sep), error.hint) from None
    return result, [warning.removeprefix(folder + os.sep) for warning in warnings]


def _refuse_contradictions(keywords: Mapping[str, Any]) -> None:
    given = {key for key, value in keywords.items() if _is_given(value)}
    for keyword, excluded in _EXCLUSIONS.items():
        for other in excluded:
            if {keyword, other} <= given:
                raise Error(f"{keyword} cannot be used with {other}")
    if "radius" in given and "around" not in given:
        raise Error("radius is only for around")


def _is_given(value: object) -> bool:
    return bool(value) if isinstance(value, (bool, list, tuple)) else value is not None


def _save_table(path: Path, table: Mapping[str, Any]) -> Path:
    try:
        path.write_text(json.dumps(dict(table), default=float, allow_nan=False), encoding="utf-8")
    except (TypeError, ValueError) as error:
        raise Error(f"data must map the names of nodes to finite numbers: {error}") from error
    return path


_OVERLAY_WRITERS: dict[str, Callable[[Path, Any], Path]] = {"data": _save_table, "values": _arrays.save}
