"""Inputs for a model of `transformers`, made up from the parameters of its `forward` and from its configuration."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ..._errors import Error

_SEQUENCE = 128
_IMAGE_SIDE = 224
_SAMPLES = 16_000
_FRAMES = 100

Shape = Sequence[int]


class Sizes:
    """The lengths that the caller and the configuration set."""

    def __init__(self, module: Any, dims: Mapping[str, int]) -> None:
        for name in sorted(dims.keys() - {"batch", "sequence"}):
            raise Error(f"the model has no dimension named {name!r}; it has batch, sequence", "or use input_shapes=")
        self.module, self.dims = module, dims
        self.batch = dims.get("batch", 1)

    def setting(self, parts: Sequence[str], *names: str) -> Any:
        """The first of `names` that is set, in the configuration of one of those parts or else in the model's own."""
        top = self.module.config
        configurations = [*(getattr(top, part, None) for part in parts), top]
        values = (getattr(configuration, name, None) for configuration in configurations for name in names)
        return next((value for value in values if value), None)

    def tokens(self, *parts: str) -> Shape:
        limit = self.setting([*parts, "text_config"], "max_target_positions", "max_position_embeddings")
        length = self.dims.get("sequence", min(_SEQUENCE, limit) if isinstance(limit, int) and limit > 0 else _SEQUENCE)
        if "sequence" not in self.dims and "pixel_values" in inspect.signature(self.module.forward).parameters:
            # The text has a placeholder for each of the image's tokens.
            length += self.setting([], "image_seq_length", "mm_tokens_per_image") or 0
        choices = [2] if type(self.module).__name__.endswith("ForMultipleChoice") else []
        return [self.batch, *choices, length]

    def image(self) -> Shape:
        parts = ["vision_config", "encoder"]
        timm = self.setting(parts, "pretrained_cfg")
        if isinstance(timm, dict) and "input_size" in timm:
            return [self.batch, *timm["input_size"]]
        side = self.setting([*parts, "backbone_config"], "image_size") or _IMAGE_SIDE
        frames = self.setting(parts, "num_frames")
        plane = [side, side] if isinstance(side, int) else side
        return [self.batch, *([frames] if frames else []), self.setting(parts, "num_channels") or 3, *plane]

    def waveform(self) -> Shape:
        parts = ["audio_config", "encoder"]
        if self.setting(parts, "model_type") == "audio-spectrogram-transformer":
            return [self.batch, self.setting(parts, "max_length"), self.setting(parts, "num_mel_bins")]
        is_codec = self.setting(parts, "codebook_size") is not None
        return [self.batch, *([self.setting(parts, "audio_channels") or 1] if is_codec else []), _SAMPLES]

    def spectrogram(self) -> Shape | None:
        parts = ["audio_config", "encoder_config", "encoder"]
        bins, positions = self.setting(parts, "num_mel_bins"), self.setting(parts, "max_source_positions")
        if bins and positions:
            # Whisper and its kin take a window of fixed length, which their convolutions halve.
            return [self.batch, bins, 2 * positions]
        features = bins or self.setting(parts, "input_feat_per_channel", "feature_projection_input_dim")
        return [self.batch, _FRAMES, features] if features else None

    def series(self) -> Shape | None:
        steps, channels = self.setting([], "context_length"), self.setting([], "num_input_channels")
        return [self.batch, steps, channels] if steps and channels else None


_SHAPES: dict[str, Callable[[Sizes], Shape | None]] = {
    "input_ids": Sizes.tokens,
    "decoder_input_ids": lambda sizes: sizes.tokens("decoder"),
    "pixel_values": Sizes.image,
    "input_values": Sizes.waveform,
    "input_features": Sizes.spectrogram,
    "past_values": Sizes.series,
}


def attempts(module: Any, dims: Mapping[str, int], shapes: Mapping[str, Shape]) -> list[dict[str, Any]]:
    """Keyword arguments to try: all that can be made up and then, if that is more, only the text."""
    parameters, sizes = inspect.signature(module.forward).parameters, Sizes(module, dims)
    for name in sorted(shapes.keys() - parameters.keys()):
        raise Error(f"the model has no input named {name!r}; it takes {', '.join(parameters)}")
    made_up = {name: _SHAPES[name](sizes) for name in parameters if name in _SHAPES}
    if "inputs" in parameters and module.main_input_name == "inputs" and "pixel_values" not in parameters:
        made_up["inputs"] = sizes.waveform() if sizes.setting(["encoder"], "conv_dim") else None
    whole = {name: shape for name, shape in {**made_up, **shapes}.items() if shape is not None}
    needed = [name for name, parameter in parameters.items() if _is_required(parameter) and name not in whole]
    if needed or not whole.keys() - {"decoder_input_ids"}:
        raise Error(
            f"opscope cannot make up the {' and '.join(needed) or 'inputs'} of {type(module).__name__}",
            "give their shapes in input_shapes=, or give example_inputs",
        )
    text = {name: shape for name, shape in whole.items() if name.endswith("input_ids") or name in shapes}
    choices = [whole, text] if "input_ids" in text and text != whole else [whole]
    has_cache = "use_cache" in parameters and sizes.setting(["text_config", "decoder"], "use_cache")
    switches = {"use_cache": False} if has_cache else {}
    return [{**{name: _zeros(module, name, shape) for name, shape in choice.items()}, **switches} for choice in choices]


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind not in (
        parameter.VAR_POSITIONAL,
        parameter.VAR_KEYWORD,
    )


def _zeros(module: Any, name: str, shape: Shape) -> torch.Tensor:
    """A mask is all ones, so that it hides nothing."""
    holds_integers = name.endswith(("_ids", "_mask", "bbox"))
    dtype = torch.int64 if holds_integers else module.dtype
    return torch.full(tuple(shape), name.endswith("_mask"), dtype=dtype, device=module.device)
