"""TorchScript archives: files that torch saved, against its own graph, and code written to show one rule each."""

import json
import textwrap
from pathlib import Path

import pytest
from torch_files import Instance, Tensor, write_archive, write_script
from torchscript_edges import compare

SAVED = sorted((Path(__file__).parents[1] / "fixtures/torchscript").glob("*.pt"))


def exported(opscope, path, *flags):
    return json.loads(opscope("export", path, "--format", "json", "-o", "-", *flags).stdout)


def find(graph, op):
    return [node for node in graph["nodes"] if node["op"] == op]


def listing(document, graph=None):
    """A line for each node, with bodies indented below it."""
    graph, lines = graph or document, []
    for node in graph["nodes"]:
        attributes = node.get("attributes", {})
        bodies = {name: v["graph"] for name, v in attributes.items() if isinstance(v, dict) and "graph" in v}
        settings = [f"{name}={json.dumps(value)}" for name, value in attributes.items() if name not in bodies]
        results = ", ".join(node["outputs"]) + " = " if node["outputs"] else ""
        lines.append(f"{results}{node['op']}({', '.join([*filter(None, node['inputs']), *settings])})")
        for name, index in bodies.items():
            [body] = [body for body in document["graphs"] if body["id"] == index]
            lines += [f"  {name}({', '.join(body['inputs'])}):", textwrap.indent(listing(document, body), "    ")]
    return "\n".join([*lines, f"return {', '.join(graph['outputs'])}".strip()])


@pytest.fixture
def script(tmp_path):
    """Saves a module whose `forward` has the given body."""

    def write(body, parameters="x: Tensor", more="", **stored):
        body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
        code = f"class Net(Module):\n  def forward(self: __torch__.Net,\n    {parameters}) -> Tensor:\n{body}\n"
        return write_script(tmp_path / "net.pt", code + more, **stored)

    return write


@pytest.fixture
def check(opscope, script):
    def compile_and_compare(body, expected, **options):
        path = script(body, **options)
        assert listing(exported(opscope, path)) == textwrap.dedent(expected).strip()
        return opscope.info(path)

    return compile_and_compare


def without_packed_weights(edges):
    """torch's graph has one attribute for all weights of a quantized layer or a scripted LSTM."""
    return [(op, used[0] if "quantized" in op or "lstm" in op else used) for op, used in edges.computations]


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_edges_are_those_of_torchs_inlined_graph(opscope, path):
    theirs, ours = compare(path.with_suffix(".ir.txt").read_text(), exported(opscope, path))
    assert theirs.computations
    assert without_packed_weights(ours) == without_packed_weights(theirs)
    assert ours.outputs == theirs.outputs
    assert opscope.info(path)["warnings"] == []


def test_submodules_are_inlined_as_scopes_with_named_weights(opscope, fixtures):
    document = exported(opscope, fixtures / "torchscript/resnet-traced-torch28.pt")
    norm = find(document, "aten::batch_norm")[0]
    assert norm["inputs"][1:5] == [f"stem.1.{name}" for name in ("weight", "bias", "running_mean", "running_var")]
    assert (norm["attributes"]["training"], norm["attributes"]["eps"]) == (False, 1e-5)
    assert {scope["id"]: scope["class"] for scope in document["scopes"]}[norm["scope"]] == "BatchNorm2d"
    assert (document["class"], len(document["nodes"])) == ("TinyResNet", 37)


def test_a_traced_input_has_the_type_of_its_example(opscope, fixtures):
    [ids] = opscope.info(fixtures / "torchscript/tied-traced-torch28.pt")["inputs"]
    assert (ids["name"], ids["dtype"], len(ids["shape"])) == ("ids", "int64", 2)


def test_source_lines_are_torchs(opscope, fixtures):
    document = exported(opscope, fixtures / "torchscript/early-exit-scripted-torch28.pt")
    lines = [find(document, op)[0]["notes"]["source"] for op in ("aten::dim", "aten::add_", "prim::Loop")]
    assert lines == [f"/example/projects/ts_models.py:{line}" for line in (26, 27, 29)]


def test_a_quantized_layer_shows_its_packed_weight_and_settings(opscope, fixtures):
    [conv] = find(exported(opscope, fixtures / "torchscript/quantized-static-traced-torch113.pt"), "quantized::conv2d")
    assert [name for name in conv["inputs"][1:] if name] == ["conv.weight", "conv.bias"]
    assert (conv["attributes"]["stride"], conv["attributes"]["groups"]) == ([1, 1], 1)


def test_a_scripted_lstm_reads_its_parameters_by_their_own_names(opscope, fixtures):
    document = exported(opscope, fixtures / "torchscript/lstm-scripted-torch28.pt")
    [lstm] = find(document, "aten::lstm")
    [weights] = [node["inputs"] for node in document["nodes"] if node["outputs"] == [lstm["inputs"][2]]]
    assert (len(weights), weights[:2]) == (16, ["lstm.weight_ih_l0", "lstm.weight_hh_l0"])
    assert not any("_flat_weights" in value["name"] for value in document["values"])


def test_method_chooses_another_method_or_a_submodule(opscope, fixtures):
    path = fixtures / "torchscript/early-exit-scripted-torch28.pt"
    encode = opscope.info(path, "--method", "encode")
    assert [op for op in encode["ops"] if op.startswith("aten")] == ["aten::linear", "aten::sigmoid"]
    assert opscope.info(path, "--method", "fc")["ops"] == {"aten::linear": 1}
    checkpoint = fixtures / "checkpoint/resnet-state-dict-torch28.pth"
    assert "has no entries" in opscope("info", checkpoint, "--method", "encode", status=2).stderr
    assert "its entries are forward, encode" in opscope("info", path, "--method", "decode", status=2).stderr


def test_methods_are_entries(opscope, fixtures):
    path = fixtures / "torchscript/early-exit-scripted-torch28.pt"
    usual, chosen = opscope.info(path), opscope.info(path, "--entry", "encode")
    assert (usual["entries"], usual["entry"], chosen["entry"]) == (["forward", "encode"], "forward", "encode")
    assert chosen == opscope.info(path, "--method", "encode")
    assert "forward; there is also encode" in opscope("info", path).stdout


def test_without_forward_the_first_method_is_shown(opscope, tmp_path):
    method = "  def {0}(self: __torch__.Net, x: Tensor) -> Tensor:\n    return torch.{0}(x)\n"
    code = "class Net(Module):\n" + method.format("neg") + method.format("abs")
    info = opscope.info(write_script(tmp_path / "m.pt", code))
    assert info["ops"] == {"aten::neg": 1}
    assert "no forward" in info["warnings"][0]
    info = opscope.info(write_script(tmp_path / "m.pt", "class Net(Module):\n  w : Tensor\n", {"w": Tensor((2,))}))
    assert (info["parameters"], "no graph" in info["warnings"][0]) == (2, True)


def test_constants_become_attributes_with_booleans_and_enumerations_spelled_out(check):
    check(
        "return torch.sum(torch.to(x, 15), [0, -1], True, dtype=7)",
        """
        to = aten::to(x, dtype={"symbol": "bfloat16"})
        output = aten::sum(to, dim=[0, -1], keepdim=true, dtype={"symbol": "float64"})
        return output
        """,
    )


def test_a_constant_with_an_unfolded_use_is_also_a_node(check):
    check(
        "size = [2, 3]\nreturn (torch.view(x, size), size)",
        """
        output_0 = aten::view(x, size=[2, 3])
        output_1 = prim::Constant(value=[2, 3])
        return output_0, output_1
        """,
    )


def test_out_arguments_are_hidden_and_overloads_resolved(opscope, script):
    document = exported(opscope, script("return torch.add(torch.add(x, 1), x, out=x)"))
    assert [operator["overload"] for operator in document["operators"]] == ["Scalar", "out"]
    assert document["operators"][1]["inputs"][-1] == {"name": "out", "hidden": True}


def test_tensor_constants_of_any_type_and_size_are_weights(check):
    storages = {"Bool": "bool", "BFloat16": "bfloat16", "Char": "int8", "Byte": "uint8", "ComplexFloat": "complex64"}
    tensors = [Tensor((2, 3), str(key), f"{name}Storage") for key, name in enumerate(storages)]
    info = check(
        "return torch.where(CONSTANTS.c0, CONSTANTS.c1, CONSTANTS.c5)",
        "output = aten::where(CONSTANTS.c0, CONSTANTS.c1, CONSTANTS.c5)\nreturn output",
        constants=(*tensors, Tensor((), "5")),
    )
    assert [weight["dtype"] for weight in info["weights"]] == [*storages.values(), "float32"]


def test_edges_pass_through_tuples(check):
    check(
        "a, b, = pair\nc, d, = (torch.neg(a), b)\nreturn torch.mul(c, d)",
        """
        TupleUnpack:0, TupleUnpack:1 = prim::TupleUnpack(pair)
        neg = aten::neg(TupleUnpack:0)
        output = aten::mul(neg, TupleUnpack:1)
        return output
        """,
        parameters="pair: Tuple[Tensor, Tensor]",
    )


def test_a_list_filled_in_a_loop_reaches_its_reader(check):
    check(
        """
        parts = annotate(List[Tensor], [])
        for i in range(3):
          _0 = torch.append(parts, torch.mul(x, i))
        return torch.cat(parts)
        """,
        """
        ListConstruct = prim::ListConstruct()
        Loop = prim::Loop(ListConstruct, max_trip_count=3)
          body(i, contents):
            mul = aten::mul(x, i)
            append = aten::append(contents, mul)
            Constant = prim::Constant(value=true)
            return Constant, append
        output = aten::cat(Loop)
        return output
        """,
    )


def test_a_list_that_may_change_under_another_name_is_not_folded(opscope, script):
    body = """
        size = [2]
        if flag:
          alias = size
        else:
          alias = [3]
        _0 = torch.append(alias, 4)
        return torch.view(x, size)
    """
    [view] = find(exported(opscope, script(body, "x: Tensor, flag: bool")), "aten::view")
    assert "attributes" not in view and view["inputs"][1] is not None


def test_branches_keep_their_bodies_and_captures(check):
    check(
        "y = torch.neg(x)\nif flag:\n  z = torch.relu(y)\nelse:\n  z = x\nreturn z",
        """
        neg = aten::neg(x)
        output = prim::If(flag)
          then_branch():
            relu = aten::relu(neg)
            return relu
          else_branch():
            return x
        return output
        """,
        parameters="x: Tensor, flag: bool",
    )


def test_a_constant_condition_is_resolved_unless_that_hides_a_tensor_operator(check):
    check(
        """
        if self.training:
          dim = 0
        else:
          dim = 1
        if self.training:
          y = torch.neg(x)
        else:
          y = x
        return torch.softmax(y, dim)
        """,
        """
        If = prim::If(condition=false)
          then_branch():
            neg = aten::neg(x)
            return neg
          else_branch():
            return x
        output = aten::softmax(If, dim=1)
        return output
        """,
        attributes={"training": False},
    )


def test_an_attribute_that_the_method_changes_is_no_constant(check):
    check(
        "y = torch.mul(x, self.step)\nself.step = torch.add(self.step, 1)\nreturn y",
        """
        GetAttr = prim::GetAttr(name="step", stored=0)
        output = aten::mul(x, GetAttr)
        add = aten::add(GetAttr, b=1)
        prim::SetAttr(add, name="step")
        return output
        """,
        attributes={"step": 0},
        more="  step : int\n",
    )


def test_a_variable_that_starts_as_none_in_a_loop_is_still_tested(opscope, script):
    body = """
        total: Optional[Tensor] = None
        for i in range(3):
          if torch.__is__(total, None):
            first = 1
          else:
            first = 2
          total = torch.mul(x, first)
        return total
    """
    assert opscope.info(script(body))["ops_total"]["aten::__is__"] == 1


def test_an_unknown_operator_keeps_its_inputs_and_results(check):
    info = check(
        'a, b = ops.vendor.split(x, 2, mode="fast")\nreturn torch.add(a, b)',
        """
        split:0, split:1 = vendor::split(x, arg1=2, mode="fast")
        output = aten::add(split:0, split:1)
        return output
        """,
    )
    assert info["warnings"] == []


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("y = x + x", "`x + x`"),
        ("y = torch.neg(x", "syntax error"),
        ("y = undefined", "'undefined'"),
        ("y = self.absent", "'absent'"),
        ("if bool(x):\n      return x", "`return x`"),
        ("y = " + "torch.neg(" * 50_000 + "x" + ")" * 50_000, "nested"),
        ("y = x" + ".a" * 200_000, "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_code_that_cannot_be_followed_is_one_node_with_a_warning(check, statement, reason):
    heading = "class Odd(Module):\n  def forward(self: __torch__.Odd, x: Tensor) -> Tensor:\n"
    info = check(
        "return torch.relu((self.in).forward(x, ))",
        """
        in/CallMethod = prim::CallMethod(in.w, x, name="Odd.forward")
        output = aten::relu(in/CallMethod)
        return output
        """,
        more=f"{heading}    z = torch.abs(x)\n    {statement}\n    return z\n",
        attributes={"in": Instance("Odd", {"w": Tensor((2,))})},
    )
    [warning] = info["warnings"]
    assert warning.startswith("Odd.forward is shown as one node") and reason in warning


def test_recursion_stops_at_the_second_call(opscope, script):
    info = opscope.info(script("return (self).forward(torch.neg(x), )"))
    assert info["ops"] == {"aten::neg": 1, "prim::CallMethod": 1}
    assert "calls itself" in info["warnings"][0]


def chain(count, call):
    functions = [
        f"def f{i}(x: Tensor) -> Tensor:\n  return {call.format(f'__torch__.f{i + 1}')}\n" for i in range(count)
    ]
    return "".join(functions) + f"def f{count}(x: Tensor) -> Tensor:\n  return torch.neg(x)\n"


def test_inlining_is_limited_in_growth_and_depth(opscope, script):
    def calling(functions):
        return script("return __torch__.f0(x, )", more=functions)

    assert opscope.info(calling(chain(10, "{0}({0}(x))")))["nodes"] == 1024
    assert "limit" in opscope("info", calling(chain(60, "{0}({0}(x))")), status=2).stderr
    assert opscope.info(calling(chain(150, "{0}(x)")))["nodes"] == 1
    assert "200 deep" in opscope("info", calling(chain(5000, "{0}(x)")), status=2).stderr


def test_a_tuple_that_doubles_on_every_line_stays_small(opscope, script):
    assert opscope.info(script("x = (x, x)\n" * 300 + "return x"))["nodes"] < 30_000


def test_an_archive_from_before_pickled_modules_is_refused_with_a_hint(opscope, tmp_path):
    path = write_archive(tmp_path / "old.pt", {"version": "1", "model.json": "{}", "code/model.py": ""})
    assert "torch.jit.load" in opscope("info", path, status=2).stderr
