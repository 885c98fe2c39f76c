"""The weights in a model's files, as the values of a module that was built without any."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ..._model import counted
from ..pytorch.tensors import dtype_name

if TYPE_CHECKING:
    from ..._model import Model
    from ..lending import Lender

_REALS = ("float16", "bfloat16", "float32", "float64")

# Earlier releases saved them, and they hold nothing that was learned.
_OLD_BUFFERS = ("num_batches_tracked$", "position_ids$", "inv_freq$")


class StoredWeights:
    def __init__(self, model: Model) -> None:
        info = model.info()
        self._model = model
        self._types = {weight["name"]: (weight["dtype"], weight["shape"]) for weight in info["weights"]}
        self._places = {name: place for place, name in enumerate(self._types)}
        reals = {name: use["parameters"] for name, use in info["weights_by_dtype"].items() if name in _REALS}
        self.dtype = max(reals, key=reals.__getitem__, default=None)
        # Opening copies short tensors, which at an address would take a request each.
        self.may_be_read = False

    def match(self, module: Any) -> tuple[dict[str, Lender], list[str]]:
        """A lender for each of the module's weights, and a warning for what does not correspond."""
        state, rename = module.state_dict(keep_vars=True), _renaming(module)
        sources: dict[int, str] = {}
        rearranged, unused = set(), []
        for name, stored_type in self._types.items():
            own, is_rearranged = rename(name, state)
            if own not in state:
                unused.append(name)
            elif not is_rearranged and stored_type == (dtype_name(state[own].dtype), list(state[own].shape)):
                sources[id(state[own])] = name
            else:
                rearranged.add(id(state[own]))
        lenders = {
            name: self._lender(sources.get(id(tensor)), id(tensor) in rearranged) for name, tensor in state.items()
        }
        found, owner = sources.keys() | rearranged, type(module).__name__
        absent = [name for name, weight in module.named_parameters() if id(weight) not in found]
        complaints = {
            f"{owner} does not use": _notable(unused, module._keys_to_ignore_on_load_unexpected),
            "the files lack": _notable(absent, module._keys_to_ignore_on_load_missing),
        }
        return lenders, [
            f"{fault} {counted(len(names), 'weight')}, starting with {names[0]!r}"
            for fault, names in complaints.items()
            if names
        ]

    def _lender(self, name: str | None, is_rearranged: bool) -> Lender:
        def read(start: int, end: int) -> bytes:
            if name is None:
                raise RuntimeError("it is stored in another form" if is_rearranged else "it is not in the files")
            if not self.may_be_read:
                raise RuntimeError("the model is still being opened")
            return self._model._inner.stored_bytes(self._places[name], start, end)

        return read


def _notable(names: list[str], harmless: Iterable[str] | None) -> list[str]:
    patterns = [*(harmless or ()), *_OLD_BUFFERS]
    return [name for name in names if not any(re.search(pattern, name) for pattern in patterns)]


def _renaming(module: Any) -> Callable[[str, dict[str, Any]], tuple[str, bool]]:
    """What `from_pretrained` calls a stored weight, and whether it joins, splits or transposes it."""
    from transformers.conversion_mapping import get_model_conversion_mapping
    from transformers.core_model_loading import WeightConverter, rename_source_key

    steps = get_model_conversion_mapping(module)
    converters = [step for step in steps if isinstance(step, WeightConverter)]
    renamings = [step for step in steps if not isinstance(step, WeightConverter)]

    def rename(name: str, state: dict[str, Any]) -> tuple[str, bool]:
        own, converter = rename_source_key(name, renamings, converters, module.base_model_prefix, state)
        return (name, False) if own not in state and name in state else (own, converter is not None)

    return rename
