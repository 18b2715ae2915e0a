import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlf.errors import InputError
from mlf.files import (
    as_spreadsheet_text,
    atomic_write,
    check_output,
    ensure_kernel_cache,
    from_spreadsheet_text,
)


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


@pytest.mark.parametrize("writable", [True, False])
def test_kernels_get_a_temporary_cache_only_if_nothing_else_is_writable(monkeypatch, writable):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "access", lambda *_: writable)
    ensure_kernel_cache()
    assert os.path.isdir(os.environ.get("NUMBA_CACHE_DIR", "")) != writable


@given(st.text("'=+-@ \ta1", max_size=4))
def test_spreadsheet_text_is_no_formula_and_reads_back(cell):
    written = as_spreadsheet_text(cell)
    assert not written.lstrip(" ").startswith(tuple("=+-@\t"))
    assert from_spreadsheet_text(written) == cell
