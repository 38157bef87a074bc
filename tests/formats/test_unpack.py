import gzip
import io
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from snellen import InputError
from snellen.formats.unpack import unpack


def as_zip(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o120777 if isinstance(content, str) else 0o104755) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def as_tar(files):
    """Text in place of bytes makes a link to that path."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size, entry.mode = len(content), 0o4755
            archive.addfile(entry, io.BytesIO(content))
    return gzip.compress(stream.getvalue(), mtime=0)


@pytest.fixture(params=[as_zip, as_tar])
def make(request):
    return request.param


def unpacked(tmp_path, content, **options):
    (tmp_path / "archive").write_bytes(content)
    out = tmp_path / "deep" / "out"
    unpack(tmp_path / "archive", out, **options)
    return {p.relative_to(out).as_posix(): p.read_bytes() for p in out.rglob("*") if p.is_file()}


def test_files_arrive_as_they_are_without_litter_or_permissions(make, tmp_path):
    files = {"é a/b.txt": b"one", "c.gz": gzip.compress(b"two"), "empty": b""}
    packed = {f"./top/{name}": content for name, content in files.items()}
    assert unpacked(tmp_path, make(packed | {"__MACOSX/._c": b"x"}), strip="top") == files
    assert not (tmp_path / "deep" / "out" / "empty").stat().st_mode & 0o4111


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "{}/x", "C:/x", "top/../x"])
def test_a_path_that_leads_outside_is_refused(make, tmp_path, name):
    with pytest.raises(InputError, match="points outside"):
        unpacked(tmp_path, make({name.format(tmp_path): b"x"}), strip="top")
    assert not list(tmp_path.rglob("x"))


def test_a_link_is_refused(make, tmp_path):
    with pytest.raises(InputError, match="is a link"):
        unpacked(tmp_path, make({"door": "..", "door/x": b"x"}))
    assert not list(tmp_path.rglob("x"))


def test_limits_on_expansion_and_entries(make, tmp_path, monkeypatch):
    monkeypatch.setattr("snellen.formats.unpack.FREE_EXPANSION_BYTES", 1000)
    with pytest.raises(InputError, match="expands past"):
        unpacked(tmp_path, make({"zeros": bytes(10**6)}))
    assert not list(tmp_path.rglob("zeros"))
    monkeypatch.setattr("snellen.formats.unpack.MAX_UNPACKED_ENTRIES", 2)
    with pytest.raises(InputError, match="over 2 entries"):
        unpacked(tmp_path, make(dict.fromkeys("abc", b"")))


def test_what_is_cut_short_or_no_archive_is_named(make, tmp_path):
    for content in (make({"a": bytes(range(256)) * 9})[:-60], b"<html>Sign in</html>", b""):
        with pytest.raises(InputError, match="not a whole zip or tar"):
            unpacked(tmp_path, content)


@given(st.data())
def test_a_damaged_archive_gives_the_right_files_or_an_input_error(make, tmp_path_factory, drawn):
    files = {"a/b": bytes(range(200)), "c": b"two"}
    content = bytearray(make(files))
    content[drawn.draw(st.integers(0, len(content) - 1))] ^= drawn.draw(st.integers(1, 255))
    try:
        found = unpacked(tmp_path_factory.mktemp("fuzz"), bytes(content))
    except InputError as error:
        assert error.faults[0].fix
    else:
        assert found.items() <= files.items()
