"""Lending the values of tensors."""

from __future__ import annotations

import ctypes
from collections.abc import Hashable
from typing import Any

import torch

from ..lending import COPIED_BYTES, Lender

_SAMPLES = 256


class Loans:
    """The weights of one model: a lender for each, and a stand-in with its type and next to no data."""

    def __init__(self, device: str) -> None:
        """`device` is that of the stand-ins."""
        self.lenders: dict[str, Lender] = {}
        self._device = device
        self._loans: dict[Hashable, tuple[Lender, torch.Tensor]] = {}

    def lend(self, name: str, value: Any) -> Any:
        """Returns the stand-in, which tied weights share, or `value` if that is no dense tensor."""
        if not is_dense(value):
            return value
        key = identity(value)
        if key not in self._loans:
            stand_in = torch.empty((), dtype=value.dtype, device=self._device).expand(value.shape)
            # Export's serializer insists that a parameter stay one, and lets any other tensor be one.
            self._loans[key] = lender(value), torch.nn.Parameter(stand_in, requires_grad=value.requires_grad)
        self.lenders[name], stand_in = self._loans[key]
        return stand_in

    def stand_in(self, tensor: torch.Tensor) -> torch.Tensor:
        """The stand-in for a tensor that was lent, or else the tensor."""
        loan = self._loans.get(identity(tensor)) if is_dense(tensor) else None
        return loan[1] if loan else tensor


def named_weights(module: torch.nn.Module) -> list[tuple[str, torch.Tensor]]:
    """Parameters and buffers, under each of their names."""
    return [*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)]


def weight_roles(module: torch.nn.Module) -> dict[str, str]:
    """What each parameter and buffer is to training, by name."""
    roles = {name: "trainable" if weight.requires_grad else "frozen" for name, weight in named_weights(module)}
    return roles | {name: "buffer" for name, _ in module.named_buffers(remove_duplicate=False)}


def is_dense(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_quantized


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether its storage holds its elements. A subclass may hold anything, or nothing."""
    return is_dense(tensor) and type(tensor.detach()) is torch.Tensor


def identity(tensor: torch.Tensor) -> Hashable:
    """Equal for tied weights. Storages go by identity, as those on the meta device all have the same address."""
    if not is_plain(tensor):
        return id(tensor)
    return tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def lender(tensor: torch.Tensor) -> Lender:
    if tensor.is_meta:
        return refusal("the tensor is on the meta device")
    if not is_plain(tensor):
        return refusal("the tensor is of a subclass with its own encoding")
    kept = tensor.detach()
    if kept.numel() * kept.element_size() <= COPIED_BYTES:
        kept = kept.clone()
    fingerprint = _fingerprint(kept)

    def read(start: int, end: int) -> bytes:
        content = _bytes(kept, start, end) if start < end else b""
        if _fingerprint(kept) != fingerprint:
            raise RuntimeError("the tensor has changed since it was loaded; load a copy.deepcopy to keep its values")
        return content

    return read


def refusal(reason: str) -> Lender:
    def read(start: int, end: int) -> bytes:
        raise RuntimeError(reason)

    return read


def _fingerprint(tensor: torch.Tensor) -> tuple[int, bytes]:
    """Its count of changes in place, and a sample: fused optimizers, `.data` and inference tensors do not count."""
    version = 0 if tensor.is_inference() else int(tensor._version)
    if not tensor.numel() or not tensor.untyped_storage().nbytes():
        return version, b""
    last = sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride()))
    # An even step would often meet the same few columns in every row.
    step = (last // _SAMPLES) | 1
    sample = tensor.as_strided([last // step + 1], [step])
    return version, _bytes(sample, 0, len(sample) * sample.element_size())


def _bytes(tensor: torch.Tensor, start: int, end: int) -> bytes:
    """Only the rows that hold the range are brought to the host and into row-major order."""
    if not tensor.untyped_storage().nbytes():
        raise RuntimeError("the tensor's storage was freed")
    rows = tensor.view(-1) if tensor.is_contiguous() else tensor
    row_bytes = rows[0].numel() * rows.element_size()
    first = start // row_bytes
    part = rows[first : -(-end // row_bytes)].cpu().resolve_conj().resolve_neg().contiguous()
    content = (ctypes.c_char * (len(part) * row_bytes)).from_address(part.data_ptr())
    return bytes(memoryview(content)[start - first * row_bytes : end - first * row_bytes])
