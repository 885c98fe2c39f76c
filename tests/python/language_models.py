"""A small configuration of each described family."""

import json
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "fixtures/described"
BATCH, SEQUENCE = 2, 11
DIMS = [f"--dim=batch={BATCH}", f"--dim=sequence={SEQUENCE}"]

# Parameters, multiply-accumulates and cached elements, which full/test_families.py holds to `transformers`.
MEASURES = {
    "llama": (37152, 805376, 2816),
    "mistral": (49440, 1137664, 2048),
    "mixtral": (130080, 1227776, 2816),
    "qwen2": (37408, 805376, 2816),
    "qwen2_moe": (90528, 1163008, 2816),
    "qwen3": (46496, 1137664, 5632),
    "qwen3_moe": (87200, 1154560, 5632),
    "gemma": (46368, 1137664, 5632),
    "gemma2": (46624, 1137664, 3840),
    "gemma3_text": (134048, 3277824, 7936),
    "phi3": (37152, 805376, 2816),
    "deepseek_v3": (110904, 1583648, 1760),
    "gpt_oss": (146120, 1560064, 3840),
    "gpt2": (58048, 1210880, 5632),
    "bert": (38528, 782848, None),
}


def config(family, **more):
    return json.loads((FOLDER / f"{family}.json").read_text()) | more


def besides_defaults(warnings):
    """These configurations leave out what they can, to test the defaults."""
    return [warning for warning in warnings if " assumed" not in warning]
