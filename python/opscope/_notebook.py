"""Pictures and the offline viewer as the output of a cell."""

from __future__ import annotations

import base64
import html
import sys
from abc import ABC, abstractmethod
from functools import cached_property


class Displayed(ABC):
    """What a notebook displays as a picture."""

    @abstractmethod
    def _draw(self) -> str: ...

    @cached_property
    def _picture(self) -> str:
        return self._draw()

    def _repr_svg_(self) -> str:
        return self._picture

    def _repr_html_(self) -> str:
        """Notebooks prefer this, and unlike a bare SVG it shrinks to the width of the cell."""
        address = f"data:image/svg+xml;base64,{base64.b64encode(self._picture.encode()).decode()}"
        return f'<img src="{address}" alt="A computation graph" style="max-width:100%;height:auto">'


def is_running() -> bool:
    """Whether this is a Jupyter kernel. IPython in a terminal is not."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "kernel", None) is not None


def display(page: str, caption: str, height: int) -> None:
    """Puts the page in a frame, which keeps its scripts, styles and ids to itself and is saved with the notebook."""
    frame = (
        f'<iframe title="opscope" srcdoc="{html.escape(page)}" allow="clipboard-write; fullscreen" '
        f'style="width:100%;height:{height:d}px;border:1px solid #8884;border-radius:6px;box-sizing:border-box">'
        "</iframe>"
    )
    sys.modules["IPython"].display.display({"text/html": frame, "text/plain": caption}, raw=True)
