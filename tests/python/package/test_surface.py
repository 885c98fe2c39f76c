"""Public names and signatures are kept for good. After adding one, run this file as a script to renew the snapshot."""

import dataclasses
import importlib
import inspect
import pkgutil
from pathlib import Path

import opscope

SNAPSHOT = Path(__file__).with_name("surface.txt")
PROTOCOLS = {"__call__", "__enter__", "__getitem__", "__iter__", "__len__", "_repr_html_", "_repr_svg_"}


def call(name, function):
    """Without annotations, which may be reworded."""
    parameters = inspect.signature(function).parameters.values()
    return f"{name}{inspect.Signature([each.replace(annotation=each.empty) for each in parameters])}"


def describe_class(name, cls):
    bases = [base.__name__ for base in cls.__mro__[1:] if base.__module__ == "builtins" and base is not object]
    yield f"class {name}({', '.join(bases)})"
    members = {
        key: value for base in cls.__mro__[::-1] if "opscope" in base.__module__ for key, value in vars(base).items()
    }
    if dataclasses.is_dataclass(cls):
        members |= {field.name: None for field in dataclasses.fields(cls)}
    for key, value in sorted(members.items()):
        if key in {"__init__", *PROTOCOLS} or not key.startswith("_"):
            yield call(f"{name}.{key}", value) if inspect.isfunction(value) else f"{name}.{key}"


def describe(module):
    for key in sorted(module.__all__):
        name, value = f"{module.__name__}.{key}", getattr(module, key)
        if inspect.isclass(value):
            yield from describe_class(name, value)
        else:
            yield call(name, value) if callable(value) else name


def public_modules(package=opscope):
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not found.name.startswith("_"):
            yield from public_modules(importlib.import_module(f"{package.__name__}.{found.name}"))


def surface():
    return "".join(f"{line}\n" for module in public_modules() for line in describe(module))


def test_the_surface_is_unchanged():
    assert surface() == SNAPSHOT.read_text()


def test_all_that_is_public_is_explained():
    exported = [getattr(module, name) for module in public_modules() for name in module.__all__]
    assert [item for item in exported if not item.__doc__] == []


if __name__ == "__main__":
    SNAPSHOT.write_text(surface())
