"""What the inspector says."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from playwright.sync_api import expect
from quantized_models import MICROSOFT, graph_of
from viewer_driver import SOFTMAX, decoder, words


def test_the_model(viewer):
    expect(viewer.section("Inputs")).to_contain_text(words("tokens float32[batch, 8, 4]"))
    expect(viewer.section("Size")).to_contain_text(words("parameters 10,528"))
    expect(viewer.section("File")).to_contain_text(words("producer tests"))
    viewer.click("Sqrt", viewer.section("Operators"))
    expect(viewer.options).to_have_count(4)


def test_an_operator(viewer):
    viewer.go("node=/layers.1/norm/ReduceMean")
    expect(viewer.section("Attributes")).to_contain_text(words("axes [-1] keepdims 1 default"))
    expect(viewer.section("Outputs")).to_contain_text(words("reduced float32[batch, 8, 1]"))
    documentation = viewer.inspector.get_by_role("link", name="Documentation")
    expect(documentation).to_have_attribute("href", "https://onnx.ai/onnx/operators/onnx__ReduceMean.html")
    viewer.go("node=/head/MatMul")
    expect(viewer.section("Cost")).to_contain_text(words("1280 * batch"))
    expect(viewer.section("Notes")).to_contain_text("Scores each class")


def test_a_source_line(show, tmp_path):
    model = decoder()
    model.graph.node[-1].metadata_props.add(
        key="pkg.torch.onnx.stack_trace", value='File "net.py", line 41, in forward\n    return self.head(x)'
    )
    onnx.save(model, tmp_path / "traced.onnx")
    viewer = show(tmp_path / "traced.onnx")
    viewer.go("node=/head/MatMul")
    expect(viewer.section("Notes")).to_contain_text(words("source net.py:41"))


def test_links_lead_to_producers_and_consumers(viewer):
    viewer.go(f"node={SOFTMAX}")
    viewer.click("MatMul", viewer.section("Inputs"))
    assert viewer.address.split("&")[0] == "node=/layers.2/attn/MatMul"
    viewer.click("Softmax", viewer.section("Outputs"))
    assert viewer.address.split("&")[0] == f"node={SOFTMAX}"


def saved_npy(viewer):
    with viewer.page.expect_download() as download:
        viewer.click("Save as .npy")
    return np.load(download.value.path())


def test_a_weight_is_read_on_demand(served, model):
    weight = numpy_helper.to_array(onnx.load(model).graph.initializer[-1])
    assert not any("weight" in url for url in served.requests if "/api/" in url)
    served.go("value=head.weight")
    values = served.section("Values")
    figures = {"min": weight.min(), "max": weight.max(), "mean": weight.mean(), "deviation": weight.std()}
    expect(values).to_contain_text(words(" ".join(f"{name} {figure:#.4g}" for name, figure in figures.items())))
    expect(values).to_contain_text(str(weight[0, 0]))
    counts = [int(title.split()[0]) for title in values.locator("rect").all_text_contents()]
    assert counts == np.histogram(weight.astype(float), len(counts))[0].tolist()
    np.testing.assert_array_equal(saved_npy(served), weight, strict=True)


def test_a_type_that_numpy_lacks_is_widened(serve, visit, tmp_path):
    weight = helper.make_tensor("w", TensorProto.BFLOAT16, [3], [1.5, -2.0, float("inf")])
    output = helper.make_tensor_value_info("y", TensorProto.BFLOAT16, [3])
    graph = helper.make_graph([helper.make_node("Neg", ["w"], ["y"])], "narrow", [], [output], [weight])
    onnx.save(helper.make_model(graph), tmp_path / "narrow.onnx")
    viewer = visit(serve(tmp_path / "narrow.onnx").url + "#value=w")
    expect(viewer.section("Values")).to_contain_text(words("NaN or ∞ 1"))
    np.testing.assert_array_equal(saved_npy(viewer), np.array([1.5, -2, np.inf], np.float32), strict=True)


def test_shapes_and_costs_follow_a_dimension(served):
    served.inspector.get_by_label("batch").fill("3")
    served.press("Enter")
    expect(served.section("Outputs")).to_contain_text("float32[3, 8, 10]")
    expect(served.section("Size").get_by_title(f"{3 * 91_904:,}")).to_be_visible()
    assert "3×8×10" in served.texts()
    assert served.address == "dim=batch:3"


def test_a_warning_leads_to_its_node(show, tmp_path):
    model = decoder()
    model.graph.initializer[-1].CopyFrom(numpy_helper.from_array(np.zeros((15, 10), np.float32), "head.weight"))
    onnx.save(model, tmp_path / "broken.onnx")
    viewer = show(tmp_path / "broken.onnx")
    viewer.click("1 warning")
    viewer.section("Warnings").get_by_role("button").click()
    expect(viewer.inspector.locator("header")).to_contain_text("/head/MatMul")


@pytest.mark.parametrize("name", ["</script><script>document.title='run'</script><!--", "<img src=x>+&#%20 ☃"])
def test_names_stay_text(show, tmp_path, name):
    node = {"name": name, "op": name, "inputs": ["x"], "outputs": ["y"], "scope": name}
    path = tmp_path / "<!--<script>.json"
    path.write_text(json.dumps({"version": 1, "inputs": ["x"], "outputs": ["y"], "nodes": [node]}))
    viewer = show(path)
    viewer.find(f"node:{name}")
    viewer.page.reload()
    viewer.settle()
    expect(viewer.inspector.locator("header")).to_contain_text(name)
    assert viewer.page.title() == "<!--<script>.json · opscope"
    assert viewer.page.locator("img").count() == 0


def test_a_quantized_weight(serve, visit, tmp_path):
    stored = {"codes": np.full((8, 1, 8), 0x9B, "u1"), "scales": np.full(8, 0.25, "f4")}
    node = helper.make_node("MatMulNBits", ["x", *stored], ["y"], K=16, N=8, block_size=16, domain=MICROSOFT)
    onnx.save(graph_of([node], {"x": np.ones((1, 16), "f4")}, stored), tmp_path / "packed.onnx")
    viewer = visit(serve(tmp_path / "packed.onnx").url)
    expect(viewer.section("Size")).to_contain_text(words("parameters 136 scales and zero points 8"))
    viewer.go("value=codes")
    expect(viewer.inspector).to_contain_text("uint4[16, 8], transposed and packed")
    expect(viewer.section("Values")).to_contain_text(words("min 0.2500 max 0.7500"))
