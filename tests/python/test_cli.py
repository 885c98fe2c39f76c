"""What every command shares: terminals, pipes, output files and exit statuses."""

import json
import os
import pty
import re
import select
import stat
import subprocess
from pathlib import Path

import pytest

EXAMPLE = next((Path(__file__).parents[2] / "examples").glob("*llama*"))
MODEL = """
<ir_version: 10, opset_import: ["" : 18], producer_name: "test", metadata_props: ["author": "nobody"]>
tiny (float[batch, 2] x) => (float[batch, 2] y) <float[2] bias = {1, 2}> { a = Add(x, bias)  b = Relu(a)  y = Relu(b) }
"""


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "tiny.onnxtxt"
    path.write_text(MODEL)
    return path


def at_terminal(opscope, *args, status=0, **variables):
    environment = {"TERM": "xterm", **variables}
    screen, device = pty.openpty()
    done = subprocess.run([opscope, *args], stdout=device, stderr=device, env=environment, check=False)
    assert done.returncode == status
    return os.read(screen, 1 << 16).decode()


def test_info_reads_well(opscope, model):
    text = opscope("info", model).stdout
    assert text.startswith("tiny\n") and "\x1b" not in text and " \n" not in text
    for line in r"Producer +test", r"x +float32\[batch, 2\]", r"Relu +2 ", r"Parameters +2 \(8 B\)", r"author +nobody":
        assert re.search(rf"^  {line}", text, re.MULTILINE), line


def test_colour_is_only_for_terminals_that_want_it(opscope, model):
    assert "\x1b[1mtiny" in at_terminal(opscope, "info", model)
    assert "\x1b" not in at_terminal(opscope, "info", model, NO_COLOR="1")


def test_a_slow_job_shows_its_phase_at_a_terminal(opscope, tmp_path):
    os.mkfifo(slow := tmp_path / "slow")
    screen, device = pty.openpty()
    with subprocess.Popen([opscope, "info", slow], stdout=subprocess.PIPE, stderr=device, env={"TERM": "xterm"}) as job:
        shown = b""
        while b"reading" not in shown and select.select([screen], [], [], 60)[0]:
            shown += os.read(screen, 1024)
        slow.write_text(MODEL)
        assert job.stdout.read().startswith(b"tiny")
    assert "reading…" in shown.decode(errors="replace")


def test_a_models_text_cannot_drive_the_terminal(opscope, model):
    model.write_text("#" * 2000 + '\n"\x1b[2J" (float "a\rb") => ("\x1b]0;\u202e") {}')
    shown = at_terminal(opscope, "info", model)
    assert "\x1b[2J" not in shown and "\x1b]" not in shown and "\u202e" not in shown
    assert r"a\rb" in shown


@pytest.mark.parametrize(
    "command",
    ["info --csv", "info --json", "info --nodes --json", "export -o - --format json", "export -o - --format netron"],
)
def test_data_is_escaped_at_a_terminal_too(opscope, model, command):
    name = "\x1b[2J\x9b\x7f\u202e"
    model.write_text("#" * 2000 + f'\ng (float x) => ("{name}") {{ ["{name}"] "{name}" = Neg(x) }}')
    verb, *flags = command.split()
    shown, piped = at_terminal(opscope, verb, model, *flags, NO_COLOR="1"), opscope(verb, model, *flags).stdout
    assert r"\u001b[2J\u009b\u007f\u202e" in shown and not set("\x1b\x9b\x7f\u202e") & set(shown)
    assert name in piped if "--csv" in flags else json.loads(shown[shown.index("{") :]) == json.loads(piped)


@pytest.mark.parametrize("command", ["weights -o -", "extract --outputs a -o -", "export -o - --format png"])
def test_binary_output_is_kept_from_a_terminal(opscope, model, command):
    verb, *flags = command.split()
    assert "would garble the terminal" in at_terminal(opscope, verb, model, *flags, status=2)


def test_a_flood_of_warnings_is_cut_short(opscope, model):
    model.write_text(MODEL.replace("a = Add", " ".join(f"v{i} = Neg(lost{i})" for i in range(30)) + " a = Add"))
    assert opscope("info", model).stderr.count("warning: ") == 11
    assert sum("nothing defines" in warning for warning in opscope.info(model)["warnings"]) == 30


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=str)
def test_a_closed_pipe_is_no_error(opscope, model, flags):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([opscope, "info", model, *flags], stdout=writer, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    "command",
    ["weights -o -", "info --csv", "extract --tap * -o -"]
    + [f"export -o - --format {name}" for name in ("png", "pdf", "svg", "html", "json", "netron", "onnx")],
)
def test_a_pipe_may_close_in_the_middle_of_any_output(opscope, command):
    verb, *flags = command.split()
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([opscope, verb, EXAMPLE, *flags], stdout=writer, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ("export MODEL --dim batch=4 -o OUT.onnx", "--dim or --input-shape changes nothing"),
        ("export MODEL --input-shape x=4,2 -o OUT.onnx", "--dim or --input-shape changes nothing"),
        ("info MODEL --dim batch=4 --dim batch=5", "'batch' is set to 4 and to 5; the last counts"),
        ("info MODEL --input-shape x=4,2 --input-shape x=5,2", "is set to [4, 2] and to [5, 2]"),
        ("info MODEL --data-folder .", "the data folder changes nothing"),
        ("weights MODEL --dim batch=4", "ignores --dim"),
        ("diff MODEL MODEL --flat --theme dark", "nothing is drawn without -o, so opscope ignores --flat, --theme"),
        ("diff MODEL MODEL -o - --json", "ignores --json"),
        ("export MODEL -o OUT.json --flat --direction lr", "ignores --flat, --direction"),
        ("export MODEL -o OUT.netron --recursive --color-by macs", "ignores --recursive, an overlay"),
        ("export MODEL -o OUT.html --style values --theme print", "ignores --style, --theme"),
        ("export MODEL -o OUT.svg --infer-shapes", "--infer-shapes applies only to ONNX"),
        ("export MODEL -o OUT.svg --around a --unroll", "ignores --unroll"),
        ("export MODEL -o OUT.x --format layout --theme dark", "ignores --theme"),
        ("export MODEL -o OUT.dot --flat --width 500", "--width changes nothing"),
        ("export MODEL -o OUT.dot --style values --theme dark", "--theme changes nothing"),
        ("export MODEL -o OUT.dot --flat --hide Relu --dim batch=4 --dim batch=4", None),
        ("export MODEL --dim batch=4 --infer-shapes -o OUT.onnx", None),
    ],
)
def test_a_flag_takes_effect_or_warns(opscope, model, command, warning):
    said = opscope(*command.replace("MODEL", model.name).split(), cwd=model.parent).stderr
    assert warning in said if warning else not said


def test_the_summary_of_the_example_is_short_and_in_order(opscope):
    text = opscope("info", EXAMPLE).stdout
    assert re.search(r"past_key_values\.\* × 64 +float32\[batch, 2, past_sequence, 16\]", text)
    assert text.index("Modules") < 2000
    sizes = dict(re.findall(r"(\w+) +not set; nominally (\d+)", text))
    macs = eval(opscope.info(EXAMPLE)["formulas"]["macs"]["known"], {name: int(n) for name, n in sizes.items()})
    assert f"{macs:,} at nominal sizes" in text
    assert re.findall(r"\b([qkvo])_proj", text) == list("qkvo")
    assert re.search(r"up_proj +Linear +batch×sequence×176 ", text)


def test_a_model_may_come_through_a_pipe(opscope, model):
    for name in "-", "/dev/stdin":
        assert opscope("info", name, stdin=MODEL).stdout == opscope("info", model).stdout


def test_help_has_examples_and_misuse_is_status_two(opscope):
    assert "Examples:" in opscope("--help").stdout and "Examples:" in opscope("info", "--help").stdout
    assert "Usage:" in opscope("info", status=2).stderr


def test_bash_completes_commands(opscope):
    script = opscope("completions", "bash").stdout
    ask = 'COMP_WORDS=(opscope in); COMP_CWORD=1; _opscope opscope in opscope; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash"], input=f"{script}\n{ask}", text=True) == "info\n"


def test_timings_name_each_phase(opscope, model):
    assert re.match(r"timing: +[\d.]+ ms  reading\n", opscope("info", model, "--timings").stderr)


def test_new_files_follow_the_umask_and_old_ones_keep_their_mode(opscope, model, tmp_path):
    opscope("export", model, "-o", out := tmp_path / "out.onnx", umask=0o027)
    assert stat.S_IMODE(out.stat().st_mode) == 0o640
    out.chmod(0o604)
    opscope("export", model, "-o", out)
    assert stat.S_IMODE(out.stat().st_mode) == 0o604


def test_output_goes_through_links_and_to_devices(opscope, model, tmp_path):
    (link := tmp_path / "link.onnx").symlink_to("target.onnx")
    opscope("export", model, "-o", link)
    assert link.is_symlink()
    for name in "-", "/dev/stdout":
        assert opscope("export", model, "--format", "onnx", "-o", name).stdout_bytes == link.read_bytes()


def test_a_failed_write_leaves_the_old_file(opscope, model, tmp_path):
    (out := tmp_path / "out.onnx").write_text("old")
    script = 'trap "" XFSZ; ulimit -f 0; "$0" export "$1" -o "$2"'
    done = subprocess.run(["sh", "-c", script, opscope, model, out], capture_output=True, text=True, check=False)
    assert (done.returncode, out.read_text()) == (2, "old")
    assert sorted(tmp_path.iterdir()) == [out, model]
    assert "folder does not exist" in opscope("export", model, "-o", tmp_path / "no/out.onnx", status=2).stderr


def test_a_data_folder_that_does_not_exist_is_an_error(opscope, fixtures, tmp_path):
    done = opscope("info", fixtures / "onnx/dtypes.onnx", "--data-folder", tmp_path / "typo", status=2)
    assert "typo is not a folder that exists" in done.stderr
