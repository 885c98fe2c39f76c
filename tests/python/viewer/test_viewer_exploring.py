"""Groups, search, links and highlights."""

import onnx
from playwright.sync_api import expect
from pytest import approx
from viewer_driver import SOFTMAX, centre, contains, words


def test_a_link_opens_centres_and_selects_its_node(visit, urls, mode):
    viewer = visit(f"{urls[mode]}#node={SOFTMAX}")
    expect(viewer.inspector.locator("header")).to_contain_text(SOFTMAX)
    middle = centre(viewer.canvas.bounding_box())
    assert centre(viewer.ring) == approx(middle, abs=1)
    viewer.press("Escape")
    assert viewer.ring is None
    viewer.page.mouse.click(*middle)
    viewer.settle()
    expect(viewer.inspector.locator("header")).to_contain_text(SOFTMAX)


def test_a_link_to_nothing_says_so(viewer):
    viewer.go("node=absent")
    expect(viewer.page.get_by_role("alert")).to_contain_text("nothing named “absent”")


def test_back_returns_and_an_address_restores_the_view(viewer, visit):
    viewer.find("/layers.1/norm/Sqrt")
    ring, texts, url = viewer.ring, viewer.texts(), viewer.page.url
    viewer.find("logits")
    viewer.page.go_back()
    viewer.settle()
    expect(viewer.inspector).to_contain_text("/layers.1/norm/Sqrt")
    assert viewer.ring == approx(ring, abs=0.5)
    assert visit(url).texts() == texts


def test_a_group_opens_and_closes_under_the_pointer(served):
    served.go("module=layers.0.mlp&close=layers.0.mlp")
    card = served.ring
    x, y = card["x"] + 20, card["y"] + 10
    assert "LeakyRelu" not in served.texts()
    served.page.mouse.dblclick(x, y)
    served.settle()
    assert contains(served.ring, x, y) and served.ring["height"] > 2 * card["height"]
    assert served.ring["y"] == approx(card["y"], abs=1)
    assert "LeakyRelu" in served.texts()
    x, y = centre(served.page.locator("#door").bounding_box())
    served.page.mouse.click(x, y)
    served.settle()
    assert contains(served.ring, x, y) and served.ring["height"] == approx(card["height"])


def test_a_group_is_entered_under_a_breadcrumb(viewer):
    viewer.go("module=layers.3.mlp")
    viewer.click("Enter")
    breadcrumb = viewer.page.get_by_role("navigation", name="Breadcrumb")
    expect(breadcrumb).to_contain_text(words("layers.3 mlp"))
    texts = viewer.texts()
    assert "LeakyRelu" in texts and not any(text.startswith("head") for text in texts)
    assert not any("layers.0/" in text for text in texts)
    viewer.click("Overview", breadcrumb)
    assert any(text.startswith("head · ") for text in viewer.texts())


def test_offline_a_double_click_enters(visit, opscope, model, tmp_path):
    opscope("export", model, "-o", tmp_path / "closed.html", "--collapse", "mlp")
    viewer = visit((tmp_path / "closed.html").as_uri() + "#module=layers.0.mlp")
    viewer.page.mouse.dblclick(*centre(viewer.ring))
    viewer.settle()
    assert "scope=layers.0.mlp" in viewer.address


def test_the_selection_follows_through_instances(viewer):
    viewer.go("node=/layers.2/Add")
    ring = viewer.ring
    viewer.click("Next instance", viewer.page.locator("#stage"))
    expect(viewer.inspector.locator("header")).to_contain_text("/layers.3/Add")
    assert viewer.ring == approx(ring)
    viewer.press("]")
    expect(viewer.inspector.locator("header")).to_contain_text("/layers.0/Add")


def test_flat_shows_every_operator(served):
    served.click("Flat")
    assert served.texts().count("Softmax") == 4
    served.find(SOFTMAX)
    assert centre(served.ring) == approx(centre(served.canvas.bounding_box()), abs=1)
    served.press(*"-" * 7)
    assert served.colour_at(*centre(served.ring)) != [255, 255, 255]


def test_shape_arithmetic_can_be_shown(viewer):
    viewer.go("node=/layers.0/attn/Reshape")
    assert "Shape" not in viewer.texts()
    viewer.click("Shape arithmetic")
    assert "Shape" in viewer.texts()


def test_finding_a_hidden_operator_shows_it(viewer):
    viewer.find("/layers.3/attn/Shape")
    ring = viewer.ring
    viewer.press("Escape")
    viewer.page.mouse.click(*centre(ring))
    expect(viewer.inspector.locator("header")).to_contain_text("/layers.3/attn/Shape")


def test_a_body_is_entered(show, fixtures):
    viewer = show(fixtures / "onnx/nested-loop-if-scan.onnx")
    viewer.find("op:Loop")
    viewer.click("body", viewer.section("Bodies"))
    expect(viewer.page.get_by_role("navigation", name="Breadcrumb")).to_contain_text("body")
    texts = viewer.texts()
    assert "If" in texts and "Loop" not in texts


def test_a_function_is_entered(show, tmp_path):
    source = """
        <ir_version: 8, opset_import: ["": 17, "local": 1]>
        main (float[2] x) => (float[2] z) { y = local.Gate(x)  z = Neg(y) }
        <domain: "local", opset_import: ["": 17]>
        Gate (a) => (c) { b = Tanh(a)  c = Add(a, b) }
    """
    onnx.save(onnx.parser.parse_model(source), tmp_path / "gate.onnx")
    viewer = show(tmp_path / "gate.onnx")
    viewer.find("module:Gate")
    viewer.click("Enter")
    texts = viewer.texts()
    assert "Tanh" in texts and "Neg" not in texts


def test_search_finds_each_kind(viewer):
    assert viewer.results("softmax")[:4] == [f"/layers.{layer}/attn/Softmax" for layer in range(4)]
    assert viewer.results("layers.1.mlp")[0] == "layers.1.mlp"
    assert viewer.results("weight: 3 KEY") == ["layers.3.attn.key.weight"]
    assert viewer.results("logits") == ["logits"]
    assert len(viewer.results("op:Mul")) == 8
    assert viewer.results(r"layers\.[02]/norm/Sqrt$") == ["/layers.0/norm/Sqrt", "/layers.2/norm/Sqrt"]
    assert viewer.results("(unclosed") == []


def test_a_result_opens_the_groups_around_it(viewer):
    viewer.results("sqrt")
    viewer.press("ArrowDown", "Enter")
    expect(viewer.inspector.locator("header")).to_contain_text("/layers.1/norm/Sqrt")
    assert "Sqrt" in viewer.texts()


def test_the_tree_has_parameters_and_costs(viewer):
    mlp = viewer.page.get_by_role("treeitem").filter(has_text="mlp")
    # Four times 16,384 of 91,904 multiply-accumulates.
    expect(mlp).to_have_text(words("mlp 2.05K 71%"))
    mlp.click()
    expect(viewer.section("Size")).to_contain_text(words("parameters 2,048"))
    viewer.press("ArrowLeft")
    expect(viewer.page.get_by_role("treeitem").filter(has_text="down")).to_have_count(0)


def test_highlighting_dims_the_other_side(viewer):
    viewer.go("module=head")
    viewer.press("0")
    spot = viewer.ring["x"] + 8, viewer.ring["y"] + 5
    plain = viewer.colour_at(*spot)
    viewer.canvas.focus()
    viewer.press("k", "d")
    assert viewer.colour_at(*spot) == plain
    viewer.click("Upstream")
    assert sum(viewer.colour_at(*spot)) > sum(plain) + 20


def test_colouring_by_cost_has_a_legend(viewer):
    viewer.go("module=layers.0.mlp.up")
    spot = viewer.ring["x"] + 8, viewer.ring["y"] + 5
    viewer.page.get_by_label("Colour by").select_option("parameters")
    viewer.settle()
    # The card stands for four weights of 1,024 elements.
    legend = viewer.page.get_by_role("figure", name="Legend")
    expect(legend).to_have_text(words("Parameters none < 100 100+ 200+ 500+ 1K+ 2K+"))
    hottest = legend.locator("span").last.evaluate("(step) => getComputedStyle(step).borderTopColor")
    assert "rgb({}, {}, {})".format(*viewer.colour_at(*spot)) == hottest
    assert "2K+" in viewer.texts()


def test_operators_rank_above_generated_groups_and_a_choice_stays_flat(served):
    served.go("flat")
    names = served.results("layers.2 att")
    assert names.index(SOFTMAX) < names.index("layers.2.attn.Attention")
    served.find("layers.2 softmax")
    assert served.selected == SOFTMAX and "flat" in served.address


def test_search_matches_the_module_path_and_whole_numbers(serve, visit, fixtures):
    viewer = visit(serve(fixtures / "onnx/llama-16l-dynamo-noweights.onnx.gz").url)
    for query, layer in ("layer 7 softmax", 7), ("op:Softmax 1", 1):
        viewer.results(query)
        expect(viewer.options.first).to_contain_text(words(f"layers.{layer}.self_attn Softmax"))
