"""The interactive viewer: in a notebook's cell, or served to a browser."""

from __future__ import annotations

import sys
import threading
import webbrowser
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from . import _native, _notebook
from ._errors import Error
from ._loading import load
from ._options import Names, Overlay, StrPath, call

if TYPE_CHECKING:
    from typing_extensions import Unpack

# On Windows, Ctrl-C does not end a wait that has no timeout.
_SECONDS_PER_WAIT = 0.2

# A viewer serves until it is closed, even if nothing refers to it.
_servers: dict[Viewer, _native.Viewer] = {}


class Viewer:
    """A web server that shows a model, from `opscope.show`. It runs until it is closed or Python exits.

    As a context manager, it closes at the end of the block.
    """

    __module__ = "opscope"
    _url: str
    _closed: threading.Event
    _folder: object

    def __init__(self, *_: object) -> None:
        raise Error("a Viewer is not made directly", "use opscope.show(source)")

    @classmethod
    def _wrap(cls, native: _native.Viewer) -> Viewer:
        viewer = object.__new__(cls)
        viewer._url, viewer._closed = native.url(), threading.Event()
        _servers[viewer] = native
        return viewer

    def __repr__(self) -> str:
        return "<opscope.Viewer, closed>" if self._closed.is_set() else f"<opscope.Viewer at {self._url}>"

    def __enter__(self) -> Viewer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        """The address to open in a browser."""
        return self._url

    def wait(self) -> None:
        """Serves until Ctrl-C is pressed or another thread closes the viewer."""
        with self, suppress(KeyboardInterrupt):
            while not self._closed.wait(_SECONDS_PER_WAIT):
                pass

    def close(self) -> None:
        """Stops the server."""
        _servers.pop(self, None)
        self._closed.set()


class _ShowOptions(TypedDict, total=False):
    input_shapes: Mapping[str, Sequence[int]] | None
    entry: str | None
    method: str | None
    data_folder: StrPath | None
    color_by: str | None
    data: Overlay | None
    values: Overlay | None
    height: int
    host: str | None
    port: int | None
    allow_host: Names
    browser: bool
    block: bool | None


@overload
def show(
    source: Any,
    example_inputs: Any = None,
    dims: Mapping[str, int] | None = None,
    *,
    inline: Literal[False],
    **options: Unpack[_ShowOptions],
) -> Viewer: ...
@overload
def show(
    source: Any,
    example_inputs: Any = None,
    dims: Mapping[str, int] | None = None,
    *,
    inline: bool | None = None,
    **options: Unpack[_ShowOptions],
) -> Viewer | None: ...
def show(
    source: Any,
    example_inputs: Any = None,
    dims: Mapping[str, int] | None = None,
    *,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    entry: str | None = None,
    method: str | None = None,
    data_folder: StrPath | None = None,
    color_by: str | None = None,
    data: Overlay | None = None,
    values: Overlay | None = None,
    inline: bool | None = None,
    height: int = 640,
    host: str | None = None,
    port: int | None = None,
    allow_host: Names = (),
    browser: bool = True,
    block: bool | None = None,
) -> Viewer | None:
    """Opens the interactive viewer on a model, or on anything that `opscope.load` opens.

    In a notebook the viewer is the cell's output, needs no server and is saved with the notebook; this then returns
    `None`. Elsewhere it is served to a browser: a script waits here until Ctrl-C, and a prompt comes back at once.

    Args:
        example_inputs, dims, input_shapes, entry, method, data_folder: As in `opscope.load`.
        color_by, data, values: An overlay, as in `Model.export`.
        inline: `False` serves the viewer from a notebook too, so that the result is always a `Viewer`.
        height: The height of the inline viewer, in pixels.
        host: The address to listen on; by default 127.0.0.1. Whoever can reach it can read the model.
        port: The port to listen on; by default 7470 or, if that is busy, a free one. 0 picks a free one.
        allow_host: Further host names to answer to, such as a proxy's.
        browser: Whether to open a browser.
        block: Whether to wait until Ctrl-C; by default only a script does.
    """
    in_notebook = _notebook.is_running()
    if inline and not in_notebook:
        raise Error("only a notebook shows the viewer inline", "Model.export('model.html') writes it as a file")
    model = load(
        source, example_inputs, dims, input_shapes=input_shapes, entry=entry, method=method, data_folder=data_folder
    )
    if in_notebook and inline is not False:
        page = model.export(format="html", color_by=color_by, data=data, values=values)
        _notebook.display(page, repr(model), int(height))
        return None

    overlay = {"color_by": color_by, "data": data, "values": values}
    viewer = Viewer._wrap(call(model._inner.serve, {"host": host, "port": port, "allow_host": allow_host, **overlay}))
    viewer._folder = model._folder
    if browser:
        # Some browsers return only when they close.
        threading.Thread(target=webbrowser.open, args=[viewer.url], daemon=True).start()
    if block or (block is None and not in_notebook and not _is_interactive()):
        print(f"opscope: the viewer is at {viewer.url}; press Ctrl-C to go on", file=sys.stderr, flush=True)
        viewer.wait()
    return viewer


def _is_interactive() -> bool:
    return hasattr(sys, "ps1") or bool(sys.flags.interactive)
