import gzip
import os
from pathlib import Path

import pytest

from snellen.formats.atomic import atomic_writer, check_output, write_bytes, write_text
from tests.formats.refusals import refused


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.json"
    path.write_bytes(b"old")
    return path


def test_the_old_file_stays_until_the_new_one_is_whole(old):
    with atomic_writer(old) as stream:
        stream.write(b"new")
        stream.flush()
        assert old.read_bytes() == b"old"
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"new", [old])


def test_an_interrupt_leaves_the_old_file_and_nothing_else(old):
    with pytest.raises(KeyboardInterrupt), atomic_writer(old) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"old", [old])


def test_permissions_and_links_are_kept(old):
    old.chmod(0o600)
    link = old.with_name("link")
    link.symlink_to(old.name)
    write_text(link, "né")
    assert (link.is_symlink(), old.read_bytes()) == (True, "né".encode())
    assert old.stat().st_mode & 0o777 == 0o600


def test_folders_are_made_and_a_gz_name_is_gzipped_alike_each_time(tmp_path):
    first, second = tmp_path / "a" / "b" / "x.gz", tmp_path / ("é" * 120 + ".gz")
    for path in (first, second):
        write_bytes(path, b"data")
    assert gzip.decompress(first.read_bytes()) == b"data"
    assert first.read_bytes() == second.read_bytes()


def test_a_pipe_is_written_to():
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as incoming, os.fdopen(writer, "wb"):
        write_bytes(Path(f"/dev/fd/{writer}"), b"data")
        assert incoming.read(4) == b"data"


def test_output_that_a_shell_redirected_is_added_to_and_not_replaced(old):
    with old.open("ab") as redirected:
        write_bytes(Path(f"/dev/fd/{redirected.fileno()}"), b" rows")
        redirected.write(b" table")
    assert old.read_bytes() == b"old rows table"


def test_what_cannot_be_written_is_refused_before_and_after_the_work(old):
    for path in (old.parent, old / "below"):
        assert refused(check_output, path).startswith("unwritable")
        assert refused(write_bytes, path, b"").startswith("unwritable")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named():
    assert "No space left" in refused(write_bytes, Path("/dev/full"), b"data")


def test_an_output_may_not_replace_an_input_under_any_name(old):
    old.with_name("link").symlink_to(old)
    assert refused(check_output, old.with_name("link"), [old]).startswith("output_is_input")
    check_output(old, ["another.json", old.parent])
