import bz2
import gzip
import io
import lzma
import os
import pickle
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from snellen.core.source import Source
from snellen.formats import files
from snellen.formats.files import read_bytes, read_head
from snellen.formats.text import head_text, iter_utf8, read_text, read_utf8
from snellen.formats.tree import is_tree
from tests.formats.refusals import refused
from tests.forms import ENCODINGS, PACKINGS, source, zipped

TEXT = "id,née\n1,🙂\n"
FORMS = ENCODINGS | PACKINGS


@pytest.mark.parametrize("form", FORMS)
def test_every_encoding_and_packing_gives_the_same_text(form):
    saved = source(FORMS[form](TEXT.encode()))
    assert read_text(saved) == head_text(saved) == TEXT
    for piece in (1, 5, 6):
        assert b"".join(iter_utf8(saved, piece)) == read_utf8(saved) == TEXT.encode()


def test_line_endings_become_newlines():
    assert read_text(source("a\r\nb\rc\n")) == "a\nb\nc\n"


def test_bytes_are_expanded_but_not_decoded():
    data = "text".encode("utf-16")
    assert read_bytes(source(gzip.compress(data) + bytes(9))) == data  # tapes pad with zeros
    assert read_head(source(gzip.compress(data)), 3) == data[:3]


def test_an_empty_file_is_empty_text():
    assert read_text(source(b"")) == head_text(source(gzip.compress(b""))) == ""


@pytest.mark.parametrize("form", ["UTF-16", "gzip", "zip by macOS"])
def test_a_pipe_can_be_looked_at_read_again_and_sent_to_a_worker(form):
    reader, writer = os.pipe()
    os.write(writer, FORMS[form](TEXT.encode()))
    os.close(writer)
    piped = Source.of(f"/dev/fd/{reader}", "predictions")
    assert is_tree(piped) == (form == "zip by macOS")
    os.close(reader)
    assert read_text(piped) == read_text(pickle.loads(pickle.dumps(piped))) == TEXT


def test_an_endless_device_is_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**23)
    assert "over the limit of 8 MiB" in refused(read_bytes, Source.of("/dev/zero", ""))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (Path("no/such.json"), "missing_file: no/such.json: no such file"),
        (Path("a\0b"), "missing_file"),
        (Path(__file__) / "below", "missing_file"),
        (Path(__file__).parent, "not_a_file"),
        (Path("x" * 5000), "unreadable"),
        ({"a": 1}, "bad_type: <truth>: is a dict"),
    ],
)
def test_what_is_not_a_file_is_named(given, expected):
    assert refused(read_text, Source.of(given, "truth")).startswith(expected)


def tarred(data):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        entry = tarfile.TarInfo("data")
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))
    return stream.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("a\nné\n".encode("latin-1"), "line 2: byte 0xe9 is not UTF-8"),
        (TEXT.encode("utf-16")[:-1], "starts as UTF-16"),
        (gzip.compress(TEXT.encode())[:-5], "damaged gzip data (cut short)"),
        (gzip.compress(b"a")[:-8] + bytes(8), "CRC"),
        (gzip.compress(b"a") + b"more", "damaged gzip"),
        (gzip.compress(gzip.compress(b"a")), "compressed twice"),
        (bz2.compress(TEXT.encode()), "bzip2"),
        (lzma.compress(b"a"), "xz"),
        (tarred(b"\xff"), "tar archive"),
        (pickle.dumps([]), "Python pickle"),
        (zipped({"a.json": b"", "b.json": b""}), "several files that could be the data: a.json, b"),
        (zipped({}), "holds no file"),
        (zipped({"[Content_Types].xml": b"", "xl/book.xml": b""}), "Office document"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_as_text_is_refused_with_its_cause(data, cause):
    assert cause in refused(read_text, source(data))


@pytest.mark.parametrize("text", ["[]", "1\n2\n", "a 猫猫犬鳥魚\n", "[[0.5,0.25]]"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_is_not_read_in_the_other_byte_order(text, encoding):
    assert read_text(source(text.encode(encoding))) == text


@pytest.mark.parametrize("text", ["", "猫", "🙂 a", "\U0001f0d8"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_mark_decides_whatever_follows_it(text, encoding):
    assert read_text(source(f"\ufeff{text}".encode(encoding))) == text


def test_utf8_does_not_import_the_encoding_library():
    read = "read_text(Source('', data='é'.encode('utf-8-sig')))"
    imports = "from snellen.formats.text import Source, read_text; import sys"
    code = f"{imports}; {read}; sys.exit('charset_normalizer' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
