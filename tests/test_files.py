import os
import signal
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlf.errors import InputError
from mlf.system.files import (
    as_spreadsheet_text,
    atomic_write,
    check_output,
    from_spreadsheet_text,
)
from mlf.system.locks import try_lock


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_write_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "out.txt", tmp_path / "link.txt"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write("new")
    assert link.is_symlink() and path.read_text() == "new"
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "cause"), [("no/out", "does not exist"), (".", "is a folder"), ("in", "uses the file")]
)
def test_bad_outputs_are_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        check_output(tmp_path / name, tmp_path / "in")


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "link", "-"])
def test_writing_to_stdout_appends_to_a_log(tmp_path, name):
    (tmp_path / "link").symlink_to("/dev/stdout")
    (tmp_path / "log").write_text("old\n")
    code = f"""from mlf.system.files import atomic_write
import zipfile
with atomic_write({name!r}) as file: file.write("new\\n")
with atomic_write({name!r}, binary=True) as file, zipfile.ZipFile(file, "w") as archive:
    archive.writestr("a", "b")"""
    with open(tmp_path / "log", "a") as log:
        subprocess.run([sys.executable, "-c", code], stdout=log, cwd=tmp_path, check=True)
    assert (tmp_path / "log").read_bytes().startswith(b"old\nnew\n")
    assert zipfile.ZipFile(tmp_path / "log").read("a") == b"b"


def test_the_next_write_removes_what_a_killed_one_left_and_no_more(tmp_path):
    code = """import sys
from mlf.system.files import atomic_write
with atomic_write(sys.argv[1]): print(flush=True); sys.stdin.read()"""

    def start(name):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([sys.executable, "-c", code, tmp_path / name], **pipes)
        process.stdout.readline()
        return process

    with start("alive"), start("killed") as killed:
        killed.kill()
        killed.wait()
        assert len(os.listdir(tmp_path)) == 2
        with atomic_write(tmp_path / "next"):
            pass
    assert sorted(os.listdir(tmp_path)) == ["alive", "next"]


@pytest.mark.parametrize(
    ("number", "message"), [(signal.SIGTERM, ""), (signal.SIGINT, "mlf: interrupted")]
)
def test_a_signal_inside_a_kernel_ends_a_command_cleanly(tmp_path, number, message):
    code = f"""import ctypes, signal, sys, click, numba, numpy as np
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
import mlf.cli.fetch
from mlf.cli.main import main
from mlf.system.files import atomic_write
send = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(("raise", ctypes.CDLL(None)))
@numba.njit(nogil=True)
def kernel():
    send({int(number)})
    return np.zeros(1), np.zeros(1)
@click.command()
def command():
    with atomic_write("out"): kernel()
mlf.cli.fetch.fetch = command
sys.exit(main(["fetch"]))"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.strip()) == (128 + number, message)
    assert not os.listdir(tmp_path)


@given(st.text("'=+-@ \t\n\r\xa0a1", max_size=4))
def test_spreadsheet_text_is_no_formula_and_reads_back(cell):
    written = as_spreadsheet_text(cell)
    assert not written.lstrip().startswith(tuple("=+-@"))
    assert from_spreadsheet_text(written) == cell


@pytest.mark.skipif(sys.platform == "win32", reason="there are no locks")
def test_a_draft_is_written_through_the_descriptor_that_locks_it(tmp_path):
    """On an SMB share no other may write. Only the lock's holder can take it again."""
    with atomic_write(tmp_path / "out") as file:
        [draft] = tmp_path.iterdir()
        with draft.open("r+") as other:
            assert try_lock(other.fileno()) is False
        assert try_lock(file.fileno()) is True
