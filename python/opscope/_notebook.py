"""The offline viewer as the output of a cell."""

from __future__ import annotations

import html
import sys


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
