"""A published model against its published quantization."""

import json

from huggingface_hub import hf_hub_download


def test_minilm_loses_most_in_its_position_embeddings(opscope):
    paths = [hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx") for name in ("model", "model_quantized")]
    changes = json.loads(opscope("diff", *paths, "--json", status=1).stdout)["changes"]
    assert {change["kind"] for change in changes} == {"changed"}
    worst, *rest = [change for change in changes if change["what"] == "weight"]
    assert (worst["subject"], round(worst["snr_db"], 1)) == ("embeddings.position_embeddings.weight", 15.3)
    assert len(rest) == 38
    assert all(27 <= round(change["snr_db"]) <= 37 for change in rest)
    assert all(change["new_name"] == change["subject"] + "_quantized" for change in rest)
