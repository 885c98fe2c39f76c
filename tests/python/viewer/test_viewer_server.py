"""The server, as a program and over HTTP."""

import http.client
import json
import signal
import socket
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from viewer_driver import Viewer


def ask(url, path="/", method="GET", body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=20)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    response.text = response.read().decode(errors="replace")
    connection.close()
    return response


def test_a_bare_model_means_view_on_loopback_and_ctrl_c_ends_it(start, model):
    server = start(model, "--no-browser", "--port", 0)
    assert urlsplit(server.url).hostname == "127.0.0.1"
    assert "default-src 'none'" in ask(server.url).getheader("Content-Security-Policy")
    server.send_signal(signal.SIGINT)
    assert server.wait(timeout=20) == 0
    assert server.stderr.read() == ""


def test_a_mistyped_command_is_not_taken_for_a_model(opscope, model):
    assert "export" in opscope("exprot", model, status=2).stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Host": "localhost.site.example"},
        {"Origin": "http://site.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
    ],
)
def test_other_sites_are_refused(urls, headers):
    assert ask(urls["served"], **headers).status == 403
    assert ask(urls["served"], "/api/catalog", "POST", '{"revision": 1}', **headers).status == 403


def test_a_tunnel_and_an_allowed_proxy_are_answered(serve, model):
    url = serve(model, "--allow-host", "proxy.example").url
    assert ask(url, Host="localhost:9000", Origin="http://localhost:9000").status == 200
    assert ask(url, Host="proxy.example", Origin="https://proxy.example").status == 200


def test_equal_requests_for_every_operator_get_one_answer_and_others_their_own(urls):
    def flat(**view):
        revision = json.loads(ask(urls["served"], "/api/status").text)["revision"]
        return ask(
            urls["served"], "/api/scene", "POST", json.dumps({"revision": revision, "view": {"flat": True, **view}})
        ).text

    assert flat() == flat() != flat(colour="macs")


def test_all_addresses_are_relative(browser, urls):
    page, prefix = browser.new_page(), urls["served"] + "behind/a/proxy/"
    page.route(f"{prefix}**", lambda route: route.continue_(url=route.request.url.replace(prefix, urls["served"])))
    viewer = Viewer(page, prefix)
    expect(viewer.inspector).to_contain_text("decoder.onnx")
    page.close()
    assert all(url.startswith(prefix) for url in viewer.requests) and viewer.errors == []


def test_no_file_is_served(start, model):
    url = start("view", model.name, "--port", 0, "--no-browser", cwd=model.parent).url
    for path in f"/{model.name}", f"/../{model.parent.name}/{model.name}", f"/{model}":
        assert ask(url, path).status == 404


def test_a_bad_request_leaves_the_server_running(urls):
    url = urls["served"]
    assert ask(url, "/api/scene", "POST", "{").status == 400
    now = {"revision": json.loads(ask(url, "/api/status").text)["revision"]}
    assert "no group" in ask(url, "/api/scene", "POST", json.dumps(now | {"view": {"scope": 99999999999}})).text
    assert "not stored" in ask(url, "/api/weight", "POST", json.dumps(now | {"value": 99999999999})).text
    assert ask(url).status == 200


def test_a_busy_port_is_an_error(opscope, model):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert f"port {port} is in use" in opscope("view", model, "--port", port, status=2).stderr


def test_without_a_port_two_viewers_find_one_each(start, model):
    first, second = (start("view", model, "--no-browser") for _ in range(2))
    assert first.url != second.url and ask(second.url).status == 200


def test_without_a_browser_it_says_so_and_serves(start, model, tmp_path):
    server = start("view", model, "--port", 0, env={"PATH": str(tmp_path)})
    assert f"open {server.url}" in server.stderr.readline()
    assert ask(server.url).status == 200


def test_a_file_that_does_not_open_starts_no_server(opscope, tmp_path):
    done = opscope(tmp_path / "absent.onnx", status=2)
    assert done.stdout == "" and "absent.onnx" in done.stderr


def test_too_large_a_file_is_refused_before_it_is_sent(urls):
    refusal = ask(urls["served"], "/api/open?large.onnx", "POST", **{"Content-Length": (4 << 30) + 1})
    assert refusal.status == 413
    assert "larger than 4 GiB" in refusal.text


def test_without_a_model_the_page_names_the_formats_and_idle_flags_warn(serve, opscope):
    server = serve("--dim", "batch=1", "--entry", "encode")
    assert "no model is named, so opscope ignores --entry, --dim" in server.stderr.readline()
    listed = " ".join(opscope("--help").stdout.split()).split("Models: ")[1].split(", also inside")[0]
    assert " or ".join(listed.rsplit(" and ", 1)) in ask(server.url).text
