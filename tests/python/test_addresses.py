"""Models at an address, against servers of our own."""

import io
import json
import os
import pty
import random
import ssl
import struct
import subprocess
import time
import zipfile
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from web_server import COMMIT, Server, environment

MEGABYTE = 1 << 20


def safetensors(**arrays):
    header, start = {}, 0
    for name, array in arrays.items():
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": [start, start := start + array.nbytes]}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + b"".join(array.tobytes() for array in arrays.values())


def noise(elements, seed=0):
    return np.random.default_rng(seed).random(elements, np.float32)


LARGE = safetensors(a=noise(MEGABYTE), b=noise(100))
SMALL = safetensors(c=noise(3))


def product(location=None):
    """A model with one weight of a megabyte, which may be in another file."""
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18]> g (float[512] x) => (y) {y = MatMul(x, w)}'
    )
    model.graph.initializer.append(numpy_helper.from_array(noise(1 << 18).reshape(512, 512), "w"))
    if location:
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
        model.graph.initializer[0].ClearField("raw_data")
    return model.SerializeToString()


@pytest.fixture
def start_server():
    with ExitStack() as stack:
        yield lambda *args: stack.enter_context(Server(*args))


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def run(opscope, tmp_path):
    def run(*args, status=0, **variables):
        return opscope(*args, status=status, env=environment(tmp_path / "home", **variables))

    return run


@pytest.fixture
def hub(run, server):
    """Runs the program with `server` as its hub."""
    return partial(run, HF_ENDPOINT=server.url)


def weight_names(run, address, **variables):
    return [weight["name"] for weight in json.loads(run("info", address, "--json", **variables).stdout)["weights"]]


FIXTURES = [
    "onnx/resnet-qdq-int8.onnx",
    "onnx/gpt2-noweights.onnx.gz",
    "ort/nested-loop-if-scan.ort",
    "tflite/resnet-int8.tflite",
    "torchscript/resnet-traced-torch28.pt",
    "pt2/roles.pt2",
    "checkpoint/resnet-state-dict-nozip-torch113.pth",
    "fuzz/shards.zip",
    "expr/cut.expr",
]


@pytest.mark.parametrize("name", FIXTURES)
def test_an_address_gives_what_the_file_does(run, server, fixtures, name):
    server.files[name] = (fixtures / name).read_bytes()
    assert run("info", f"{server.url}/{name}", "--json").stdout == run("info", fixtures / name, "--json").stdout


def test_every_command_takes_an_address(run, server, fixtures, tmp_path):
    path, address = fixtures / "onnx/resnet-functions-legacy-opset17.onnx", f"{server.url}/my net ü.onnx"
    server.files |= {"my net ü.onnx": path.read_bytes(), "times.csv": b"name,time\nw,3\n"}
    for command, *flags in ["check"], ["weights"], ["show", "input.1"], ["export", "--format", "onnx", "-o", "-"]:
        assert run(command, address, *flags).stdout_bytes == run(command, path, *flags).stdout_bytes
    run("diff", address, path)
    run("lower", address, "-o", tmp_path / "program")
    run("extract", address, "--tap", "*", "-o", tmp_path / "part.onnx")
    name = json.loads(run("info", path, "--nodes", "--json").stdout)["nodes"][0]["name"]
    server.files["times.csv"] = f"name,milliseconds\n{name},3\n".encode()
    drawn = run("export", path, "--data", f"{server.url}/times.csv", "--format", "svg", "-o", "-")
    assert "milliseconds" in drawn.stdout
    assert "cannot be watched" in run("view", address, "--watch", "--no-browser", status=2).stderr


def test_only_what_is_needed_is_fetched(run, server, tmp_path):
    server.files["net.safetensors"] = LARGE
    said = run("info", f"{server.url}/net.safetensors", "--timings").stderr
    assert f"{server.sent} bytes in 2 requests" in said
    run("weights", f"{server.url}/net.safetensors", "b", "-o", tmp_path / "b.npy")
    assert (np.load(tmp_path / "b.npy") == noise(100)).all()
    assert server.sent < MEGABYTE / 2


@pytest.mark.parametrize("seed", range(4))
def test_any_weights_arrive_whole_whatever_the_server_does(run, server, tmp_path, seed):
    chance = random.Random(seed)
    arrays = {f"w{i}": noise(chance.choice([1, 300, 40_000, 300_000]), i) for i in range(12)}
    np.savez(archive := io.BytesIO(), **arrays)
    server.files["net"], server.serves_ranges = (archive.getvalue(), safetensors(**arrays))[seed % 2], seed < 2
    server.intercept = lambda request: server.serves_ranges and request.serve(cut_after=chance.choice([None, 200_000]))
    run("weights", f"{server.url}/net", "-o", tmp_path / "out.npz")
    assert all((np.load(tmp_path / "out.npz")[name] == array).all() for name, array in arrays.items())


def test_the_members_of_an_archive_are_not_downloaded(run, server):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as members:
        for index in range(40):
            np.save(array := io.BytesIO(), noise(1 << 16))
            members.writestr(f"w{index}.npy", array.getvalue())
    server.files["net.npz"] = archive.getvalue()
    assert len(weight_names(run, f"{server.url}/net.npz")) == 40
    assert server.sent < len(archive.getvalue()) / 10


def test_a_server_that_ignores_ranges_is_left_after_the_header(run, server):
    server.files["net.safetensors"], server.serves_ranges = LARGE, False
    said = run("info", f"{server.url}/net.safetensors", "--timings").stderr
    assert "131072 bytes in 2 requests" in said


def test_a_server_need_not_state_a_size(run, server):
    server.intercept = lambda request: request.answer(200, {"Content-Length": None}, LARGE, len(LARGE))
    assert weight_names(run, f"{server.url}/net") == ["a", "b"]


@pytest.mark.parametrize("location", ["/files/net", "../files/net", "{url}/files/net?signed=1", "//{host}/files/net"])
def test_redirects_are_followed(run, server, location):
    server.files |= {"files/net": SMALL, "old/../files/net": SMALL}
    location = location.format(url=server.url, host=server.url.removeprefix("http://"))
    server.intercept = lambda request: request.name == "old/net" and request.answer(302, {"Location": location})
    assert weight_names(run, f"{server.url}/old/net") == ["c"]


def test_a_signed_address_that_has_expired_is_asked_for_again(run, server):
    server.files["signed"], used = LARGE, set()

    def sign(request):
        if request.name == "net":
            return request.answer(307, {"Location": f"/signed?{len(used)}"})
        return request.answer(403) if request.path in used else used.add(request.path)

    server.intercept = sign
    assert json.loads(run("check", f"{server.url}/net", "--json").stdout)["error_count"] == 0
    assert len(used) > 1


@pytest.mark.parametrize(
    ("status", "headers", "words"),
    [
        (401, {}, "access is denied (127.0.0.1 answers 401 Unauthorized)"),
        (404, {}, "nothing is there (127.0.0.1 answers 404 Not Found)"),
        (429, {"Retry-After": "0"}, "429 Too Many Requests"),
        (429, {"Retry-After": "300"}, "try again in 300 s"),
        (503, {"Retry-After": "0"}, "503 Service Unavailable"),
        (302, {"Location": "/net.onnx"}, "redirects more than 10 times"),
        (302, {"Location": "file:///net.onnx"}, "no web address"),
        (206, {"Content-Range": "bytes 5-9/10"}, "other bytes than were asked for"),
        (416, {"Content-Range": "bytes */0"}, "empty"),
    ],
)
def test_a_refusal_gives_a_clear_error(run, server, status, headers, words):
    server.intercept = lambda request: request.answer(status, headers)
    said = run("info", f"{server.url}/net.onnx?signature=secret", status=2).stderr
    assert said.startswith(f"error: {server.url}/net.onnx: ")
    assert words in said
    assert "secret" not in said


def test_a_busy_server_is_asked_again(run, server):
    server.files["net"] = SMALL
    server.intercept = lambda request: len(server.requests) < 3 and request.answer(429, {"Retry-After": "0"})
    assert weight_names(run, f"{server.url}/net") == ["c"]


@pytest.mark.parametrize("is_in_the_body", [False, True])
def test_a_server_that_stalls_is_given_up(run, server, is_in_the_body):
    server.files["net"] = LARGE
    server.intercept = lambda request: [is_in_the_body and request.serve(cut_after=9), server.closing.wait()]
    assert "sent nothing for 1 s" in run("info", f"{server.url}/net", status=2, HF_HUB_DOWNLOAD_TIMEOUT="1").stderr


def test_a_server_that_fails_later_is_not_asked_for_each_weight(run, server):
    server.files["net"] = safetensors(**{f"w{index}": noise(1 << 15) for index in range(50)})
    server.intercept = lambda request: len(server.requests) > 1 and request.answer(429, {"Retry-After": "60"})
    for command in "check", "weights":
        server.requests.clear()
        assert "429" in run(command, f"{server.url}/net", status=2).stderr
        assert len(server.requests) == 2


def test_a_file_that_changes_is_not_pieced_together(run, server):
    server.files["net.onnx"] = product()
    server.intercept = lambda _: len(server.requests) > 1 and server.files.update({"net.onnx": product()[::-1]})
    assert "changed on the server" in run("info", f"{server.url}/net.onnx", status=2).stderr


def test_weight_files_come_from_beside_the_model(run, server, tmp_path):
    server.files |= {"models/net.onnx": product("data/w #1?.bin"), "models/data/w #1?.bin": noise(1 << 18).tobytes()}
    run("weights", f"{server.url}/models/net.onnx", "w", "-o", tmp_path / "w.npy")
    assert (np.load(tmp_path / "w.npy").ravel() == noise(1 << 18)).all()


@pytest.mark.parametrize("location", ["{other}/w.bin", "hf://org/name/w.bin", "../w.bin", "/w.bin", "%2e%2e/w.bin"])
def test_a_model_cannot_send_for_anything_outside_its_folder(run, server, start_server, tmp_path, location):
    other = start_server()
    (tmp_path / "net.onnx").write_bytes(model := product(location.format(other=other.url)))
    server.files["models/net.onnx"] = model
    for name in tmp_path / "net.onnx", f"{server.url}/models/net.onnx":
        assert "has no values" in run("check", name, status=1, HF_ENDPOINT=other.url).stdout
    assert other.requests == []
    assert set(server.paths()) <= {"/models/net.onnx", "/models/%252e%252e/w.bin"}


def test_a_proxy_is_used_unless_the_host_is_exempt(run, server, start_server):
    proxy = start_server()
    server.files["net"], proxy.files["net"] = LARGE, SMALL
    assert weight_names(run, f"{server.url}/net", HTTP_PROXY=proxy.url) == ["c"]
    assert proxy.paths()[0] == f"{server.url}/net"
    assert weight_names(run, f"{server.url}/net", HTTP_PROXY=proxy.url, NO_PROXY="127.0.0.1") == ["a", "b"]


def test_https_needs_a_trusted_certificate_and_is_never_left(run, server, start_server, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    command = ["openssl", *request.split(), *extensions.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    secure = start_server(tls)
    secure.files["net"] = SMALL
    assert "no secure connection" in run("info", f"{secure.url}/net", status=2).stderr
    assert weight_names(run, f"{secure.url}/net", SSL_CERT_FILE=str(certificate)) == ["c"]
    secure.intercept = lambda request: request.answer(302, {"Location": f"{server.url}/net"})
    assert "from https to http" in run("info", f"{secure.url}/net", status=2, SSL_CERT_FILE=str(certificate)).stderr
    assert server.requests == []


def test_a_download_shows_a_bar_on_a_terminal(opscope, server, tmp_path):
    server.files["net.onnx"] = product()
    server.intercept = lambda request: "=131072-" in request.headers["Range"] and time.sleep(1)
    terminal, its_end = pty.openpty()
    command, shown = [opscope, "info", f"{server.url}/net.onnx"], b""
    variables = environment(tmp_path, TERM="xterm")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=its_end, env=variables), suppress(OSError):
        os.close(its_end)
        while piece := os.read(terminal, 4096):
            shown += piece
    os.close(terminal)
    assert "128.00 KiB of 1.00 MiB" in shown.decode()


WHOLE = {"config.json": b"{}", "model.safetensors": LARGE}
SHARDED = {
    "config.json": b"{}",
    "model.safetensors.index.json": json.dumps({"weight_map": {"a": "1.bin", "b": "1.bin", "c": "2.bin"}}).encode(),
    "1.bin": LARGE,
    "2.bin": SMALL,
}


@pytest.mark.parametrize(("files", "names"), [(WHOLE, ["a", "b"]), (SHARDED, ["a", "b", "c"])])
def test_a_repository_opens_without_a_listing(hub, server, files, names):
    server.add_repository("org/net", files)
    assert weight_names(hub, "hf://org/net") == names
    assert server.sent < MEGABYTE / 4
    assert not any("/api/" in path for path in server.paths())
    assert weight_names(hub, f"{server.url}/org/net/resolve/main/", HF_ENDPOINT="http://127.0.0.1:0") == names


def test_a_configuration_opens_by_itself(hub, server, opscope, tmp_path):
    config = {"model_type": "gpt2", "n_layer": 2}
    server.add_repository("org/net", {"config.json": json.dumps(config).encode()})
    (tmp_path / "config.json").write_text(json.dumps(config))
    for address in "hf://org/net", "hf://org/net/config.json":
        flags = ["--dim=batch=1", "--dim=sequence=8", "--json"]
        assert hub("fit", address, *flags).stdout == opscope("fit", tmp_path / "config.json", *flags).stdout


def test_the_ways_to_name_a_part_of_a_repository(hub, server):
    server.add_repository("org/net", {**WHOLE, "small/x.safetensors": SMALL})
    server.add_repository("org/net", {"y.safetensors": SMALL, "README.md": b"#"}, revision="refs/pr/1")
    server.add_repository("net", {"x.safetensors": SMALL})
    pages = [f"{server.url}/org/net/{page}" for page in ("blob/main/small/x.safetensors", "tree/main/small")]
    for address in "hf://org/net/small/x.safetensors", "HF://org/net/small/", "hf://org/net@refs%2Fpr%2F1", *pages:
        assert weight_names(hub, address) == ["c"]
    assert weight_names(hub, "hf://net") == ["c"]
    assert weight_names(hub, f"{server.url}/org/net") == ["a", "b"]
    for address in "hf://", "hf://org/net/../other", "hf://org/net@..", "hf://my org/net":
        assert "write hf://ORG/NAME" in hub("info", address, status=2).stderr


def test_several_models_in_a_repository_are_listed(hub, server):
    server.add_repository("org/net", {"q4.onnx": b"", "q8.onnx": b""})
    assert "several models: q4.onnx, q8.onnx" in hub("info", "hf://org/net", status=2).stderr
    server.add_repository("org/unlisted", {"q4.onnx": b""}, is_listed=False)
    assert "name the model's file" in hub("info", "hf://org/unlisted", status=2).stderr


@pytest.mark.parametrize(("code", "words"), [("GatedRepo", "accept its terms"), ("RepoNotFound", "or is private")])
def test_a_closed_repository_asks_for_a_token(hub, server, code, words):
    server.add_repository("org/net", WHOLE)
    server.intercept = lambda request: "/resolve/" in request.path and request.answer(401, {"X-Error-Code": code})
    said = hub("info", "hf://org/net", status=2).stderr
    assert words in said
    assert "set HF_TOKEN" in said


def test_a_shard_that_the_server_withholds_fails_the_whole(hub, server):
    server.add_repository("org/net", SHARDED)
    server.intercept = lambda request: request.name.endswith("2.bin") and request.answer(429, {"Retry-After": "60"})
    assert "429" in hub("info", "hf://org/net", status=2).stderr


def test_the_token_goes_to_the_hub_alone(hub, server, start_server, tmp_path):
    storage = start_server()
    storage.files["blob"] = LARGE
    server.add_repository("org/new", WHOLE)

    def redirect(request):
        if request.name.startswith("org/old"):
            return request.answer(307, {"Location": request.path.replace("old", "new")})
        return request.name.endswith(".safetensors") and request.answer(302, {"Location": f"{storage.url}/blob"})

    server.intercept = redirect
    hub("weights", "hf://org/old", HF_TOKEN="from-variable")
    hub("info", f"{storage.url}/blob", HF_TOKEN="from-variable")
    assert (server.tokens(), storage.tokens()) == ({"Bearer from-variable"}, {None})
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home/token").write_text("from-file\r\n")
    for variables, token in ({}, "Bearer from-file"), ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None):
        server.requests.clear()
        hub("info", "hf://org/old", **variables)
        assert server.tokens() == {token}


@pytest.fixture
def cached(tmp_path):
    """A repository in the cache, as huggingface_hub leaves it."""
    top = tmp_path / "home/hub/models--org--net"
    for folder in "blobs", "refs", f"snapshots/{COMMIT}":
        (top / folder).mkdir(parents=True)
    (top / "refs/main").write_text(COMMIT)
    for index, (name, content) in enumerate(WHOLE.items()):
        (top / f"blobs/{index}").write_bytes(content)
        (top / f"snapshots/{COMMIT}/{name}").symlink_to(f"../../blobs/{index}")


@pytest.mark.usefixtures("cached")
def test_the_cache_serves_while_it_is_current(hub, server):
    server.add_repository("org/net", WHOLE)
    hub("weights", "hf://org/net")
    assert (len(server.requests), server.sent) == (1, 0)
    server.commit = "1" * 40
    server.add_repository("org/net", {**WHOLE, "model.safetensors": SMALL})
    assert weight_names(hub, "hf://org/net") == ["c"]


@pytest.mark.usefixtures("cached")
def test_the_cache_serves_without_the_hub(hub, server):
    assert weight_names(hub, "hf://org/net", HF_HUB_OFFLINE="1") == ["a", "b"]
    assert "not in the hub's cache" in hub("info", "hf://org/other", status=2, HF_HUB_OFFLINE="true").stderr
    assert server.requests == []
    server.server_close()
    assert "may be out of date" in hub("info", "hf://org/net").stderr
    assert "cannot reach 127.0.0.1" in hub("info", "hf://org/other", status=2).stderr


def test_a_download_from_the_hub_is_cached_if_it_has_its_checksum(hub, server):
    server.add_repository("org/net", {"good.onnx": product(), "bad.onnx": (bad := product() + b"\x32\x01a")})
    server.checksums[bad] = "0" * 64
    for name, status in ("good.onnx", 0), ("bad.onnx", 2):
        hub("info", f"hf://org/net/{name}")
        hub("info", f"hf://org/net/{name}", status=status, HF_HUB_OFFLINE="1")
