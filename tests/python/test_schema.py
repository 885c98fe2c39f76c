import json


def test_json_holds_every_part(opscope):
    text = "mine::f.out(Tensor(a -> *) x, *, int[2] k=[1, 2], Tensor(b!) out, ...) -> (Tensor(b!) y, ...)"
    schema = json.loads(opscope("schema", "--json", text).stdout)
    assert (schema["name"], schema["overload"], schema["text"]) == ("mine::f", "out", text)
    assert schema["variadic_arguments"] and schema["variadic_returns"]
    x, k, _ = schema["arguments"]
    assert x["alias"] == {"before": ["a"], "after": ["*"], "writes": False}
    assert k == {
        "name": "k",
        "type": "int[2]",
        "alias": None,
        "kwarg_only": True,
        "has_default": True,
        "default": "[1, 2]",
    }
    assert [(result["name"], result["type"]) for result in schema["returns"]] == [("y", "Tensor(b!)")]


def test_a_bad_line_is_located_and_the_rest_printed(opscope):
    lines = "\ufeff# mine\r\na() -> ()\r\n\r\nf(Tensor) -> ()\r\nb() -> int \r\n"
    done = opscope("schema", "--json", stdin=lines, status=2)
    assert [json.loads(line)["text"] for line in done.stdout.splitlines()] == ["a() -> ()", "b() -> int"]
    assert done.stderr == "error: line 4: expected an argument's name at column 9, but found ') -> ()'\n"


def test_names_are_looked_up(opscope):
    def overloads(name):
        return [json.loads(line)["overload"] for line in opscope("schema", "--json", name).stdout.splitlines()]

    assert overloads("conv2d") == overloads("aten::conv2d") == ["", "padding"]
    assert overloads("torch.ops.aten.conv2d.default") == [""]
    assert overloads("add.Tensor") == ["Tensor"]
    assert "torch.nn.functional.conv2d.html" in opscope("schema", "conv2d").stdout


def test_a_mistyped_name_is_parsed_with_a_warning(opscope):
    done = opscope("schema", "aten::conv2")
    assert done.stderr == "warning: PyTorch has no operator aten::conv2, so this is only a name\n"
