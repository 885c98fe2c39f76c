"""Failures and warnings."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Sequence

# A thoroughly broken model has thousands.
_WARNINGS_SHOWN = 10

NEEDS_EXAMPLE_INPUTS = "has no graph until it is called, so it needs example_inputs"


class Error(Exception):
    """Why a job could not be done: `message` says what went wrong, and `hint` what to do about it, if anything."""

    __module__ = "opscope"

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return printable(self.message) + (f"\nhint: {printable(self.hint)}" if self.hint else "")


class Warning(UserWarning):
    """A fault in a model that opened all the same, or a result that falls short of what was asked."""

    __module__ = "opscope"


def refuse_example_inputs(example_inputs: object) -> None:
    if example_inputs is not None:
        raise Error("example_inputs are only for a live PyTorch module", "set sizes with dims= or input_shapes=")


def warn(*messages: str) -> None:
    """Issues warnings, as from the first line outside this package."""
    shown: Sequence[str] = messages[:_WARNINGS_SHOWN]
    if len(messages) > len(shown):
        shown = [*shown, f"and {len(messages) - len(shown)} more"]
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "opscope":
        frame, level = frame.f_back, level + 1
    for message in shown:
        warnings.warn(printable(message), Warning, stacklevel=level)


def printable(text: str) -> str:
    """A model's text with everything escaped that could steer a terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
