import gzip
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from snellen.formats import parts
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


KILLED = """
import os, pathlib, sys
from snellen.formats import atomic, parts
if sys.argv[2] == "named":
    parts._open_nameless = lambda folder: None
target = pathlib.Path(sys.argv[1])
with (parts.part_folder if sys.argv[2] == "folder" else atomic.atomic_writer)(target):
    os.kill(os.getpid(), 9)
"""


def kill_a_write(path, kind):
    assert subprocess.run([sys.executable, "-c", KILLED, path, kind], check=False).returncode == -9


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_a_kill_leaves_nothing(old):
    kill_a_write(old, "nameless")
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"old", [old])


@pytest.mark.parametrize("kind", ["named", "folder"])
def test_what_a_kill_left_goes_with_the_next_write(old, kind):
    kill_a_write(old, kind)
    assert len(list(old.parent.glob(".out.json.*.part"))) == 1
    write_bytes(old, b"new")
    assert list(old.parent.iterdir()) == [old]


def test_another_outputs_part_goes_only_when_it_is_a_day_old(old):
    part, users = old.with_name(".other.0123abcd.part"), old.with_name(".film.part")
    for age, is_kept in ((60, True), (90_000, False)):
        for path in (part, users):
            path.touch()
            os.utime(path, (time.time() - age,) * 2)
        write_bytes(old, b"new")
        assert (part.exists(), users.exists()) == (is_kept, True)


def test_the_part_of_a_write_in_progress_is_left_alone(old, monkeypatch):
    monkeypatch.setattr(parts, "_open_nameless", lambda folder: None)
    with atomic_writer(old) as stream:
        write_bytes(old, b"quick")
        stream.write(b"slow")
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"slow", [old])
