"""PyTorch's operator schemas."""

from . import _native
from ._errors import Error
from ._model import Document, document


def parse_schema(text: str) -> Document:
    """Parses a schema such as `aten::relu(Tensor self) -> Tensor` into the dict of `opscope schema --json`."""
    return document(_native.parse_schema(_string("a schema", text)))


def find_schemas(operator: str) -> list[Document]:
    """PyTorch's own schemas for an operator, such as `conv2d` or `aten::add.Tensor`, as `parse_schema` gives them."""
    return [document(schema) for schema in _native.find_schemas(_string("an operator", operator))]


def _string(subject: str, value: object) -> str:
    if not isinstance(value, str):
        raise Error(
            f"{subject} must be a string, not {type(value).__name__}", "for one of PyTorch's objects, use str()"
        )
    return value
