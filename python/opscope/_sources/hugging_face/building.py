"""A module without its learned weights, from the settings of a `config.json`. Only code that is installed runs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import huggingface_hub.constants
import torch
import transformers

from ..._errors import Error, warn
from ..failures import cause

# These name code or weights to load. Attention's implementation, for one, may be a repository of kernels.
_IGNORED = ("auto_map", "custom_pipelines", "quantization_config", "use_pretrained_backbone", "transformers_weights")
_IGNORED_ENDINGS = ("attn_implementation", "attn_implementation_internal", "experts_implementation")

# What is under these is handed to timm, which takes a repository or a path wherever it takes a name.
_FOR_TIMM = ("architecture", "backbone", "backbone_kwargs", "model_args")


def module(settings: dict[str, Any], dtype: str | None, device: str) -> Any:
    """`dtype` is that of the stored weights, which a configuration often misstates."""
    kind = settings["model_type"]
    if kind not in transformers.CONFIG_MAPPING:
        has_code = "auto_map" in settings
        raise Error(
            f"transformers {transformers.__version__} has no architecture {kind!r}",
            "opscope never runs a repository's own code; build the module yourself, and load that"
            if has_code
            else "a later release may have it",
        )
    inert = _inert(settings)
    try:
        with _offline(), torch.random.fork_rng(devices=[]), torch.device(device):
            torch.default_generator.manual_seed(0)
            configuration = transformers.CONFIG_MAPPING[kind].from_dict(inert)
            options = {"dtype": getattr(torch, dtype)} if dtype else {}
            built = _builder(configuration)(configuration, **options).eval()
    except Exception as failure:
        raise Error(f"transformers cannot build {kind!r} from this configuration: {cause(failure)}") from failure
    for part in built.modules():
        if getattr(getattr(part, "config", None), "use_cache", False):
            part.config.use_cache = False
    # Some parameters are made in ways that ignore the default device.
    return built.to(device)


def _builder(configuration: Any) -> Any:
    names = configuration.architectures or []
    for name in names:
        found = getattr(transformers, str(name), None)
        if found is not None and transformers.PreTrainedModel in getattr(found, "__mro__", ()):
            return found._from_config
    if names:
        warn(f"transformers has no class {names[0]}, so this is its base model, without a head")
    return lambda *args, **options: transformers.AutoModel.from_config(*args, trust_remote_code=False, **options)


def _inert(value: Any, is_for_timm: bool = False) -> Any:
    if isinstance(value, dict):
        kept = (key for key in value if key not in _IGNORED and not key.endswith(_IGNORED_ENDINGS))
        if is_for_timm:
            kept = (key for key in kept if not key.startswith(("pretrained", "checkpoint")))
        return {key: _inert(value[key], is_for_timm or key in _FOR_TIMM) for key in kept}
    if is_for_timm and isinstance(value, str) and set(value) & set("/\\:"):
        raise Error(
            f"the configuration takes a part of the model from {value!r}, and opscope follows no such reference",
            "build the module yourself, and load that",
        )
    return value


@contextlib.contextmanager
def _offline() -> Iterator[None]:
    """Some constructors would fetch what a configuration names."""
    was_offline, huggingface_hub.constants.HF_HUB_OFFLINE = huggingface_hub.constants.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        huggingface_hub.constants.HF_HUB_OFFLINE = was_offline
