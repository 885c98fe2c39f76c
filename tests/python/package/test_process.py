"""The package in its process: signals, threads, forks, the command and the served viewer."""

import os
import signal
import threading
import time
import urllib.request

import pytest

import opscope

LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture
def net(fixtures):
    return fixtures / "onnx/unet-legacy-opset13.onnx"


def default_interrupts():
    """A test run in the background inherits an ignored Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_an_interrupted_export_never_replaces_its_file(start_python, net, tmp_path):
    """The export is held up by a pipe until the interpreter has seen Ctrl-C, and then is free to finish."""
    os.mkfifo(tmp_path / "table.csv")
    (tmp_path / "net.svg").write_text("old")
    script = """
        import os, sys, time, opscope
        model = opscope.load(sys.argv[1])
        try:
            model.export("net.svg", data="table.csv")
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        while len(os.listdir("/proc/self/task")) > 1:
            time.sleep(0.01)
        print(model.export()[:4])
    """
    process = start_python("-c", script, net, preexec_fn=default_interrupts)
    with open(tmp_path / "table.csv", "w") as table:
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        table.write(f"name,cost\n{opscope.load(net).nodes()['nodes'][0]['name']},1\n")
    assert process.communicate(timeout=60) == ("<svg\n", "")
    assert (tmp_path / "net.svg").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["net.svg", "table.csv"]


def test_python_runs_while_a_model_is_read(run_python, net):
    script = """
        import os, pathlib, sys, threading, opscope
        os.mkfifo("pipe")
        content = pathlib.Path(sys.argv[1]).read_bytes()
        threading.Thread(target=pathlib.Path("pipe").write_bytes, args=[content]).start()
        print(opscope.load("pipe").info()["nodes"])
    """
    assert run_python(script, net) == "27\n"


def test_threads_share_a_model(net):
    model, pictures = opscope.load(net), []
    threads = [threading.Thread(target=lambda: pictures.append(model.export())) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert pictures == [opscope.load(net).export()] * 4


def test_a_forked_child_draws(run_python, net):
    script = """
        import multiprocessing, sys, opscope
        model = opscope.load(sys.argv[1])
        def draw(_):
            return model.export(flat=True), model.weights()
        expected = draw(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(draw, range(2)) == [expected] * 2)
    """
    assert run_python(script, net) == "True\n"


def test_deep_nesting_needs_no_deep_stack(run_python):
    script = """
        import threading, opscope
        def read():
            model = opscope.load(("y = " + "(a + " * 90 + "a" + ")" * 90).encode())
            print(model.info()["nodes"], opscope.parse_schema(f"f({'(' * 20}int{')' * 20} x) -> ()")["name"])
        threading.stack_size(64 << 10)
        threading.Thread(target=read).start()
    """
    assert run_python(script) == "90 f\n"


def test_nothing_else_is_needed(run_python, net):
    script = """
        import sys
        sys.modules.update(numpy=None, onnx=None, torch=None, IPython=None, typing_extensions=None)
        from opscope import *
        model = load(sys.argv[1])
        try:
            model.weight(model.info()["weights"][0]["name"])
        except Error as error:
            print(model.export()[:4], error.hint)
    """
    assert run_python(script, net) == "<svg pip install numpy\n"


@pytest.mark.parametrize(
    ("args", "status"),
    [(["--version"], 0), (["info", "NET"], 0), (["diff", "NET", "OTHER"], 1), (["info", "none.onnx"], 2), (["inf"], 2)],
)
def test_the_command_is_the_native_program(cli, start_python, fixtures, net, tmp_path, args, status):
    args = [{"NET": net, "OTHER": fixtures / "onnx/ml-forest.onnx"}.get(arg, arg) for arg in args]
    native, process = cli(*args, status=status, cwd=tmp_path), start_python("-m", "opscope", *args)
    assert process.communicate(timeout=60) == (native.stdout, native.stderr)
    assert process.returncode == status


def test_the_versions_agree(cli):
    assert cli("--version").stdout == f"opscope {opscope.__version__}\n"


def test_the_command_imports_nothing_that_it_does_not_need(run_python):
    script = "import sys, opscope.__main__; print(*sorted(name for name in sys.modules if 'opscope' in name))"
    assert run_python(script) == "opscope opscope.__main__ opscope._native\n"


def test_ctrl_c_kills_the_command(start_python, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    process = start_python("-m", "opscope", "info", "pipe", preexec_fn=default_interrupts)
    with open(tmp_path / "pipe", "wb"):
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
    assert process.stderr.read() == ""


def test_ctrl_c_ends_the_command_s_viewer(start_python, net):
    process = start_python("-m", "opscope", net, "--port=0", "--no-browser", preexec_fn=default_interrupts)
    assert process.stdout.readline().startswith("http://127.0.0.1:")
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 0


def test_a_viewer_serves_until_it_is_closed(net):
    with opscope.show(net, port=0, browser=False, block=False) as viewer:
        assert repr(viewer) == f"<opscope.Viewer at {viewer.url}>"
        assert net.name in LOCAL.open(viewer.url).read().decode()
    with pytest.raises(OSError):
        for _ in range(600):
            LOCAL.open(viewer.url).close()
            time.sleep(0.05)


def test_a_script_opens_a_browser_and_waits_for_ctrl_c(start_python, net):
    script = "import sys, opscope; opscope.show(sys.argv[1], port=0); print('went on')"
    process = start_python("-c", script, net, env={"BROWSER": "echo %s"}, preexec_fn=default_interrupts)
    url = process.stdout.readline().strip()
    assert url in process.stderr.readline()
    assert LOCAL.open(url).status == 200
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == "went on\n"


def test_a_prompt_comes_back_and_the_viewer_stays(start_python, net):
    process = start_python("-q", "-i", "-u")
    print(f"import gc, opscope; print(opscope.show({str(net)!r}, port=0, browser=False).url)", file=process.stdin)
    print("print(gc.collect() >= 0)", file=process.stdin, flush=True)
    url = process.stdout.readline().strip()
    assert process.stdout.readline() == "True\n"
    assert LOCAL.open(url).status == 200
    process.communicate(timeout=60)
    assert process.returncode == 0


def test_only_a_notebook_shows_inline(net):
    with pytest.raises(opscope.Error, match="notebook"):
        opscope.show(net, inline=True)
