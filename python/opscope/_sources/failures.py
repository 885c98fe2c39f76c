"""Words for what goes wrong with a live object."""

from __future__ import annotations

import textwrap

_CAUSE_LETTERS = 240


def cause(failure: BaseException) -> str:
    """An exception in one line. PyTorch's run to pages, and begin with what matters."""
    paragraph = str(failure).strip().partition("\n\n")[0]
    return textwrap.shorten(f"{type(failure).__name__}: {paragraph}", _CAUSE_LETTERS, placeholder=" …")
