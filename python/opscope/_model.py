"""A model, and what can be asked of it."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _arrays, _native
from ._errors import NEEDS_EXAMPLE_INPUTS, Error, printable, warn
from ._notebook import Displayed
from ._options import (
    Annotation,
    BinaryFormat,
    Direction,
    ExportOptions,
    Names,
    Overlay,
    Page,
    PictureOptions,
    StrPath,
    Style,
    TextFormat,
    Theme,
    call,
    decoded,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from ._program import Program

Document = dict[str, Any]


class Model(Displayed):
    """A computation graph, from `opscope.load` or `Builder.finish`. It never changes, and threads may share it.

    `print(model)` gives the text of `opscope info`, and a notebook displays its picture.
    """

    __module__ = "opscope"
    _inner: _native.Model
    _name: str
    _folder: object = None

    def __init__(self, *_: object) -> None:
        raise Error("a Model is not made directly", "use opscope.load(source)")

    @classmethod
    def _wrap(cls, native: _native.Model, name: str = "") -> Model:
        model = object.__new__(cls)
        model._inner, model._name = native, name
        return model

    def _keeping(self, folder: object) -> Model:
        """Keeps the temporary folder that holds the model's weights for as long as the model lives."""
        self._folder = folder
        return self

    def __repr__(self) -> str:
        operators, parameters = self._inner.size()
        name = f" {printable(self._name)}" if self._name else ""
        return f"<opscope.Model{name}: {counted(operators, 'operator')}, {counted(parameters, 'parameter')}>"

    def __str__(self) -> str:
        return self._inner.summary().rstrip()

    def __deepcopy__(self, memo: object) -> Model:
        return self

    def _draw(self) -> str:
        return self.export()

    @property
    def warnings(self) -> list[str]:
        """What is wrong with the model. `check` looks further."""
        return self._inner.warnings()

    def info(self) -> Document:
        """Inputs, outputs, operators, parameters, costs and modules: the dict of `opscope info --json`."""
        return document(self._inner.info())

    def nodes(self) -> Document:
        """A row for each operator under `"nodes"`, with shapes and costs: the dict of `opscope info --nodes --json`."""
        return document(self._inner.nodes())

    def fit(
        self,
        memory: float | str | None = None,
        *,
        weights_as: str | None = None,
        cache_as: str | None = None,
        activations_as: str | None = None,
        training: Literal["sgd", "momentum", "adam", "adamw"] | None = None,
        chunk: int | None = None,
        flops: float | str | None = None,
        bandwidth: float | str | None = None,
    ) -> Document:
        """The memory that the model needs at its sizes, under `"total_bytes"`: the dict of `opscope fit --json`.

        Args:
            memory: Bytes, or such as `"24GB"`. It gives `"fits"`, and the `"largest"` length of each dimension.
            weights_as: As if the weights were stored in this element type, such as `float16`, `int4` or `Q4_K`.
            cache_as: Likewise for the cache of keys and values, which otherwise has the activations' type.
            activations_as: Likewise for floating-point activations.
            training: Adds gradients, this optimizer's state and saved activations.
            chunk: Has a language model read its prompt so many tokens at a time.
            flops: The device's floating-point operations per second, for a lower bound on `"time"`.
            bandwidth: The bytes that it reads per second, likewise.
        """
        report = document(self._inner.fit(locals()))
        warn(*report["warnings"][len(self.warnings) :])
        return report

    def show(self, name: str | None = None, *, around: int = 1) -> Document:
        """One node or value, and the operators up to `around` steps away: the dict of `opscope show --json`."""
        if name is None:
            raise Error("Model.show needs the name of a node or a value", "opscope.show(model) opens the viewer")
        if around < 0:
            raise Error(f"around must be a whole number, 0 or more, not {around}")
        return document(self._inner.show(name, around))

    def check(self) -> Document:
        """Faults in structure, types, shapes and weights, under `"findings"`: the dict of `opscope check --json`."""
        return document(self._inner.check())

    def weights(self, name: str | None = None) -> Document:
        """Statistics of each weight: the dict of `opscope weights --json`.

        `name` selects a weight, a module, or those that match a pattern with `*` and `?`.
        """
        warn(*self._inner.unexamined_entries())
        return document(self._inner.weights(name))

    def weight(self, name: str) -> NDArray[Any]:
        """The values of one weight. It needs NumPy, and widens the element types that NumPy lacks."""
        return self._array(name, dequantize=False)

    def dequantized_weight(self, name: str) -> NDArray[Any]:
        """Like `weight`, but a quantized weight gives the `float32` values that it stands for, in their shape."""
        return self._array(name, dequantize=True)

    def _array(self, name: str, dequantize: bool) -> NDArray[Any]:
        load = _arrays.numpy().load
        with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
            path = os.path.join(folder, "weight.npy")
            self._inner.save_weights(name, path, dequantize)
            array: NDArray[Any] = load(path)
        return array

    def save_weights(self, path: StrPath, name: str | None = None) -> None:
        """Saves one weight as `.npy`, or any number as `.npz`. `name` selects as in `weights`."""
        warn(*self._inner.unexamined_entries())
        self._inner.save_weights(name, path, dequantize=False)

    def save_dequantized_weights(self, path: StrPath, name: str | None = None) -> None:
        """Like `save_weights`, with quantized weights as `dequantized_weight` gives them."""
        warn(*self._inner.unexamined_entries())
        self._inner.save_weights(name, path, dequantize=True)

    def diff(
        self, new: Any, *, tolerance: float | None = None, weights: bool = True, strict_names: bool = False
    ) -> Document:
        """What changed from this model to `new`, under `"changes"`: the dict of `opscope diff --json`.

        `new` is a model, or anything that `opscope.load` opens without `example_inputs`.

        Args:
            tolerance: Values that agree to this signal-to-noise ratio, in decibels, are no change.
            weights: If false, only structure, types and shapes are compared.
            strict_names: Another name or order of inputs or outputs is a change.
        """
        changes = document(self._inner.diff(_loaded(new), locals()))
        warn(*changes["warnings"])
        return changes

    def run(self, inputs: Any, *, tap: Names = "*", providers: Sequence[Any] | None = None) -> dict[str, NDArray[Any]]:
        """Runs an ONNX model through onnxruntime, and returns its inputs and every value, as `values=` takes them.

        Args:
            inputs: An array or tensor, a tuple of them, a dict by name, or the path of an `.npz` file.
            tap: The values, nodes or modules to keep besides the outputs; `*` and `?` are wildcards.
            providers: onnxruntime's execution providers; by default the CPU.
        """
        from . import _running

        return _running.run(self, inputs, tap, providers)

    def profile(
        self, inputs: Any, *, runs: int = 10, optimize: bool = True, providers: Sequence[Any] | None = None
    ) -> Document:
        """Times an ONNX model through onnxruntime, and returns the profile, as `data=` takes it.

        Args:
            inputs: As for `run`.
            runs: How many are timed, after one to warm up.
            optimize: Let onnxruntime fuse operators, as it does in production.
            providers: As for `run`.
        """
        from . import _running

        return _running.profile(self, inputs, runs, optimize, providers)

    def measurements(
        self, data: Overlay | None = None, *, color_by: str | None = None, values: Overlay | None = None
    ) -> Document:
        """The overlays of `export` as tables: the dict of `opscope info --json` with `--data` or `--values`."""
        return document(call(self._inner.measurements, locals()))

    def diff_runs(self, old: Overlay, new: Overlay, *, tolerance: float | None = None) -> Document:
        """Where two runs of this model first differ, under `"first"`: the dict of `opscope diff --model --json`.

        Each run is what `values=` takes. Values agree if their signal-to-noise ratio reaches `tolerance` decibels.
        """
        with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
            before, after = (
                _arrays.save(Path(folder, name), run) if isinstance(run, Mapping) else run
                for name, run in (("old", old), ("new", new))
            )
            report = document(self._inner.diff_runs(before, after, tolerance))
        report["warnings"] = [warning.removeprefix(folder + os.sep) for warning in report["warnings"]]
        warn(*report["warnings"])
        return report

    @overload
    def export(self, path: StrPath, *, format: str | None = None, **options: Unpack[ExportOptions]) -> None: ...
    @overload
    def export(self, path: None = None, *, format: BinaryFormat, **options: Unpack[ExportOptions]) -> bytes: ...
    @overload
    def export(
        self, path: None = None, *, format: TextFormat | None = None, **options: Unpack[ExportOptions]
    ) -> str: ...
    def export(
        self,
        path: StrPath | None = None,
        *,
        format: str | None = None,
        flat: bool = False,
        depth: int | None = None,
        expand: Names = (),
        collapse: Names = (),
        unroll: bool = False,
        scope: str | None = None,
        around: str | None = None,
        radius: int | None = None,
        hide: Names = (),
        direction: Direction = "tb",
        theme: Theme = "light",
        width: int | None = None,
        page: Page | None = None,
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
        omit: Annotation | Iterable[Annotation] = (),
        color_by: str | None = None,
        data: Overlay | None = None,
        values: Overlay | None = None,
        style: Style | None = None,
        recursive: bool = False,
        functions: bool = True,
        net_drawer: bool = False,
        shapes: Mapping[str, Sequence[int]] | None = None,
        cut: Names = (),
        prefix: str | None = None,
        graph_attrs: Mapping[str, object] | None = None,
        infer_shapes: bool = False,
        checksums: bool = False,
    ) -> str | bytes | None:
        """Draws the model, or writes it in another format. The keywords are the flags of `opscope export`.

        A file is written whole or not at all. Without a path, this returns the content: bytes for `png`, `pdf` and
        `onnx`, and else a string.

        Args:
            format: `svg`, `png`, `pdf`, `html`, `dot`, `netron`, `hidet`, `json`, `layout` or `onnx`. By default the
                path's extension tells it, and without a path it is `svg`.
            flat: Draw every operator, with no modules.
            depth: Open this many levels of modules, instead of filling a page.
            expand: Also open the modules whose path or class matches a pattern, or one of several.
            collapse: Keep the matching modules closed.
            unroll: Draw every instance of a repeated block.
            scope: Draw one module alone.
            around: Draw only the operators near this node, value or module.
            radius: How many steps `around` goes each way; 3 by default.
            hide: Leave out operators of these types, and join their edges.
            direction: Top to bottom, or left to right.
            theme: The colours.
            width: The picture's width in pixels.
            page: The shape of the page; `figure` by default.
            title: A heading above the picture.
            labels: New titles for boxes and frames, such as `{"self_attn": "Attention"}`.
            omit: The small print to leave out.
            color_by: `macs`, `parameters`, `memory`, a column of `data`, or a profile's `time`.
            data: A number for each node's name, a profile or a comparison, or the path of any of these.
            values: An array for each value or module, or the path of an `.npz` file. Edges get their statistics.
            style: What the boxes stand for.
            recursive: Style `values`: draw the bodies of If, Loop and Scan.
            functions: Style `values`: draw the model's functions.
            net_drawer: Style `values`: label and colour as ONNX's `net_drawer` did.
            shapes: Style `values`: the shapes seen in a run.
            cut: Style `expression`: draw these subexpressions or names as inputs.
            prefix: DOT: put this before every id.
            graph_attrs: DOT: graph attributes, such as `{"ranksep": 0.5}`.
            infer_shapes: ONNX: record the inferred type and shape of every value.
            checksums: JSON: record a checksum of each weight, so that `diff` notices a change.
        """
        content = call(partial(self._inner.export, path), locals())
        return decoded(content, format) if path is None else None

    @overload
    def export_diff(
        self, new: Any, path: StrPath, *, format: str | None = None, **options: Unpack[PictureOptions]
    ) -> None: ...
    @overload
    def export_diff(
        self, new: Any, path: None = None, *, format: BinaryFormat, **options: Unpack[PictureOptions]
    ) -> bytes: ...
    @overload
    def export_diff(
        self, new: Any, path: None = None, *, format: TextFormat | None = None, **options: Unpack[PictureOptions]
    ) -> str: ...
    def export_diff(
        self, new: Any, path: StrPath | None = None, *, format: str | None = None, **options: Unpack[PictureOptions]
    ) -> str | bytes | None:
        """Draws what changed from this model to `new`. It takes the keywords of `export` from `format` to `width`."""
        for keyword in sorted(options.keys() - PictureOptions.__annotations__.keys()):
            raise TypeError(f"Model.export_diff() got an unexpected keyword argument {keyword!r}")
        content = call(partial(self._inner.export_diff, _loaded(new), path), {"format": format, **options})
        return decoded(content, format) if path is None else None

    def extract(
        self, path: StrPath, *, inputs: Names = (), outputs: Names = (), scope: str | None = None, tap: Names = ()
    ) -> Document:
        """Saves a part of an ONNX model as a model that runs alone, and returns the dict of `opscope extract --json`.

        Args:
            inputs: The values at which the part starts; by default the model's inputs.
            outputs: The values at which it ends; by default the model's outputs.
            scope: A module to take, instead of inputs and outputs.
            tap: Values to make further outputs; `*` and `?` are wildcards.
        """
        if scope is not None and (inputs or outputs):
            raise Error("scope cannot be used with inputs or outputs")
        summary = document(self._inner.extract(path, locals()))
        warn(*summary["warnings"])
        return summary

    def edit(
        self,
        path: StrPath,
        *,
        rename: Mapping[str, str] | None = None,
        free: Mapping[str, str] | None = None,
        dims: Mapping[str, int] | None = None,
        input_shapes: Mapping[str, Sequence[int]] | None = None,
        bypass: Names = (),
    ) -> Document:
        """Saves an ONNX model with small repairs, and returns the dict of `opscope edit --json`.

        All names are those that the model has now. Sizes that it was loaded with are fixed too.

        Args:
            rename: New names for inputs, outputs, values, weights, nodes or dimensions.
            free: Axes of inputs to make named dimensions, such as `{"image:0": "batch"}`.
            dims: Lengths at which to fix named dimensions.
            input_shapes: New shapes for inputs, also where they have other fixed lengths.
            bypass: Nodes to remove. Their readers then read their first input.
        """
        summary = document(self._inner.edit(path, {**locals(), "free": _axes(free or {})}))
        warn(*summary["warnings"])
        return summary

    def lower(self) -> Program:
        """Lowers an ONNX model to a dataflow program, or fails with the operators that stand in the way."""
        from ._program import Program

        return Program._wrap(self._inner.lower())


def document(text: str) -> Document:
    parsed: Document = json.loads(text)
    return parsed


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _axes(free: Mapping[str, str]) -> list[tuple[str, int, str]]:
    try:
        places = [(*place.rsplit(":", 1), name.strip()) for place, name in free.items()]
        return [(source, int(axis), name) for source, axis, name in places]
    except (AttributeError, ValueError):
        raise Error(f"free must be a dict such as {{'image:0': 'batch'}}, not {free!r:.60}") from None


def _loaded(source: Any) -> _native.Model:
    from ._loading import load

    try:
        return load(source)._inner
    except Error as error:
        if error.message.endswith(NEEDS_EXAMPLE_INPUTS):
            raise Error(error.message, "load it first: model.diff(opscope.load(module, example_inputs))") from None
        raise
