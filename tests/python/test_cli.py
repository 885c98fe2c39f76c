"""What every command shares: terminals, pipes, output files and exit statuses."""

import os
import pty
import re
import select
import stat
import subprocess

import pytest

MODEL = """
<ir_version: 10, opset_import: ["" : 18], producer_name: "test", metadata_props: ["author": "nobody"]>
tiny (float[batch, 2] x) => (float[batch, 2] y) <float[2] bias = {1, 2}> { a = Add(x, bias)  b = Relu(a)  y = Relu(b) }
"""


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "tiny.onnxtxt"
    path.write_text(MODEL)
    return path


def at_terminal(opscope, *args, **variables):
    environment = {"TERM": "xterm", **variables}
    screen, device = pty.openpty()
    subprocess.run([opscope, *args], stdout=device, stderr=device, env=environment, check=True)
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
