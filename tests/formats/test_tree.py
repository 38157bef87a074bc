import gzip
import random
import unicodedata
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from snellen.core.source import Source
from snellen.formats.files import read_bytes
from snellen.formats.tree import is_confined, is_tree, open_tree
from tests.formats.refusals import refused
from tests.forms import source, zipped, zipped_by_macos

FILES = {"a.json": b"1", "sub/b.json": b"22", "sub/deep/c.json": b"333"}
LITTER = {".DS_Store": b"", "__MACOSX/._a.json": b"", "sub/Thumbs.db": b"", ".git/HEAD": b""}
DECOMPOSED = unicodedata.normalize("NFD", "é.json")


def contents(given):
    with open_tree(given) as tree:
        return {name: read_bytes(tree.file(name)) for name in tree.names}


@pytest.fixture(params=["folder", "zip"])
def make(request, tmp_path):
    def folder(files):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data)
        return Source.of(tmp_path, "")

    return folder if request.param == "folder" else lambda files: source(zipped(files))


def test_a_folder_and_a_zip_read_alike_and_without_litter(make):
    given = make(FILES | LITTER)
    assert is_tree(given)
    assert contents(given) == FILES
    with open_tree(given) as tree, tree.stream("sub/b.json") as stream:
        assert (tree.list(0), tree.list(1)) == (["a.json"], ["a.json", "sub/b.json"])
        assert (tree.size("sub/b.json"), stream.read()) == (2, b"22")
        assert "sub" not in tree


def test_the_head_of_a_large_gzipped_file_is_its_first_text(make):
    text = random.Random(0).randbytes(200_000).hex()
    with open_tree(make({"a.gz": gzip.compress(text.encode("utf-16"))})) as tree:
        assert tree.head("a.gz")[:1000] == text[:1000]


def test_accents_match_however_they_are_composed(make):
    with open_tree(make({DECOMPOSED: b"1"})) as tree:
        assert read_bytes(tree.file("é.json")) == read_bytes(tree.file(DECOMPOSED)) == b"1"


def test_a_name_cannot_lead_outside(make, tmp_path):
    with open_tree(make(FILES)) as tree:
        for name in (f"../{tmp_path.name}/a.json", str(tmp_path / "a.json")):
            assert refused(tree.file, name).startswith("missing_file")


def test_none_or_several_candidates_are_refused_with_names(make):
    with open_tree(make(FILES)) as tree:
        assert "could be it: a.json, sub/b.json" in refused(tree.only, tree.list(1), "it")
        assert "found: a.json" in refused(tree.only, [], "it")


@pytest.mark.parametrize("name", ["", "/a", "\\a", "a/../../b", "a\\..\\b", "C:/a", "a\0"])
def test_names_that_are_not_confined(name):
    assert not is_confined(name)


def test_links_are_followed_but_not_round_a_loop(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "x").write_bytes(b"1")
    (tmp_path / "b").symlink_to("a")
    (tmp_path / "a" / "up").symlink_to("..")
    assert contents(Source.of(tmp_path, "")) == {"a/x": b"1", "b/x": b"1"}


def test_names_as_macos_and_windows_write_them():
    assert contents(source(zipped_by_macos({"a": b"1"}, "run"))) == {"run/a": b"1"}
    assert list(contents(source(zipped({"sub\\a": b"", "./b": b""})))) == ["b", "sub/a"]
    unflagged = zipped({"xxx.json": b""}).replace(b"xxx.json", DECOMPOSED.encode())
    assert list(contents(source(unflagged))) == ["é.json"]


def test_a_member_of_an_upload_is_an_upload_in_memory():
    with open_tree(Source("up.zip", data=zipped(FILES), upload=True)) as tree:
        member = tree.file("a.json")
    assert (member.name, member.upload, member.path) == ("up.zip/a.json", True, None)


def test_threads_read_one_archive_at_once(tmp_path):
    files = {str(number): bytes([number]) * 50_000 for number in range(64)}
    (tmp_path / "a.zip").write_bytes(zipped(files, zipfile.ZIP_STORED))
    with open_tree(Source.of(tmp_path / "a.zip", "")) as tree, ThreadPoolExecutor(4) as pool:
        assert [member.data for member in pool.map(tree.file, files)] == list(files.values())


def with_entry_field(data, offset, value):
    at = data.rindex(b"PK\x01\x02") + offset
    return data[:at] + value + data[at + len(value) :]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (zipped({"../a": b""}), "points outside"),
        (zipped({"/etc/a": b""}), "points outside"),
        (zipped({"a": b"", "./a": b""}), "occurs twice"),
        (zipped({"a": b""}, zipfile.ZIP_BZIP2), "other than deflate"),
        (with_entry_field(zipped({"a": b""}), 8, b"\x01"), "encrypted"),
        (with_entry_field(zipped({"a": bytes(10**6)}), 24, b"\x09\0\0\0"), "damaged"),  # its size
        (zipped({"a": b"text"}, zipfile.ZIP_STORED).replace(b"text", b"next"), "damaged"),
        (zipped(FILES)[:-30], "not a whole zip"),
        (b"\x1f\x8b\x08", "is a gzip file"),
        (b"7z\xbc\xaf\x27\x1c", "7-Zip"),
        (b"[]", "neither a folder nor a zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_with_its_cause(data, cause):
    message = refused(contents, source(data))
    assert message.startswith("bad_archive")
    assert cause in message
