"""Past each limit the refusal is quick and names the limit, in a process with 1 GB of memory."""

import gzip
import json
import os
import random
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest

from snellen.formats import limits
from snellen.formats.limits import MIB, allowed_expansion
from tests.forms import zipped
from tests.paths import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory cap")

CHILD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import snellen
from snellen.core.source import Source
from snellen.formats import csv, images, json, npy, tree

def members(source):
    with tree.open_tree(source) as opened:
        for name in opened.names:
            json.read_json(opened.file(name))

readers = {
    ".csv": lambda source: csv.read_sheet(source, bool, "any name"),
    ".json": json.read_json,
    ".npy": npy.read_npy,
    ".npz": lambda source: npy.open_npz(source, ("x",)).__enter__(),
    ".png": images.open_image,
    ".result": snellen.load,
    ".zip": members,
}
source = Source.of(sys.argv[1], "")
try:
    readers[source.path.suffix](source)
except snellen.InputError as error:
    print(error.code, error)
"""


def gzipped(block, times):
    return gzip.compress(block) * times


def zip_bomb(name, mebibytes):
    """An honest archive of so many spaces, made without compressing them all."""
    block, packer = b" " * MIB, zlib.compressobj(wbits=-15)
    stream = (packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH)) * mebibytes + packer.flush()
    data = bytearray(zipped({name: stream}, zipfile.ZIP_STORED))
    entry = data.rindex(b"PK\x01\x02")
    struct.pack_into("<H", data, entry + 10, zipfile.ZIP_DEFLATED)
    struct.pack_into("<I", data, entry + 24, mebibytes * MIB)
    return bytes(data)


def mild_gzip():
    """A gigabyte of JSON that, at 70 to 1, would pass by itself. It repeats, so it zips well."""
    noise = json.dumps(random.Random(0).randbytes(6000).hex()).encode()
    return gzipped(noise.ljust(MIB // 2), 2048)


def many_entries():
    data = zipped({"a": b""})
    start, end = data.rindex(b"PK\x01\x02"), data.rindex(b"PK\x05\x06")
    entries = data[start:end] * 10 * limits.MAX_ARCHIVE_ENTRIES
    return (
        data[:start] + entries + data[end : end + 12] + struct.pack("<IIH", len(entries), start, 0)
    )


def png(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(bytes(99)))


def npy(shape):
    header = repr({"descr": "<f8", "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\x01\0" + struct.pack("<H", len(header)) + header


EXPANDS = "expands past the limit of 256 MiB"
DEEP = "nested more than 100 levels"
FILES = {
    "gzip.json": (lambda: gzipped(b" " * MIB, 30_000), EXPANDS),
    "gzip.png": (lambda: gzipped(bytes(MIB), 3000), EXPANDS),
    "gzip.result": (lambda: gzipped(bytes(MIB), 3000), EXPANDS),
    "gzip of gzip.json": (lambda: gzip.compress(gzipped(b" " * MIB, 3000)), "compressed twice"),
    "zip.json": (lambda: zip_bomb("a.json", 2000), EXPANDS),
    "zip.npz": (lambda: zip_bomb("x.npy", 2000), EXPANDS),
    "zip.result": (lambda: zip_bomb("result.json", 2000), EXPANDS),
    "zip of zip.zip": (lambda: zipped({"a.zip": zip_bomb("a.json", 2000)}), EXPANDS),
    "zip of gzip.json": (lambda: zipped({"a.json.gz": mild_gzip()}), EXPANDS),
    "gzip of zip.json": (lambda: gzip.compress(zipped({"a": mild_gzip()}, 0)), EXPANDS),
    "many small bombs.zip": (
        lambda: zipped(dict.fromkeys(map(str, range(300)), gzipped(b"0".ljust(MIB), 200))),
        "expands past the limit",
    ),
    "entries.zip": (many_entries, "over 200,000 entries"),
    "arrays.json": (lambda: b"[" * 10**7 + b"]" * 10**7, DEEP),
    "objects.json": (lambda: b"NaN\n" + b'{"a":' * 10**6, DEEP),
    "large.png": (lambda: png(10_001), "more than 100,000,000 pixels"),
    "vast.png": (lambda: png(2**30), "more than 100,000,000 pixels"),
    "header.npy": (lambda: b"\x93NUMPY\x02\0\xff\xff\xff\xff", "limit of 10,000 bytes"),
    "shape.npy": (lambda: npy((10**6, 10**6)), "does not fit its 0 bytes"),
    "shape.npz": (lambda: zipped({"x.npy": npy((10**6, 10**5))}), "does not fit its 0 bytes"),
    "gzipped cells.csv": (lambda: gzipped(b"1,2,3\r\n" * 2**17, 270), "over 50,000,000 cells"),
    "plain cells.csv": (lambda: b"a,b\n" + b"1,2\n" * 26 * 10**6, "over 50,000,000 cells"),
    "gzipped rows.csv": (lambda: gzipped(b"1,2\n" * 2**18, 60), "values"),
    "many small lists.zip": (
        lambda: zipped(dict.fromkeys(map(str, range(50)), b"[%b0]" % (b"[]," * 900_000))),
        "values",
    ),
    "cells.csv": (lambda: b"id" + b"," * 50_000 + b"\n1" * 10**6, "over 50,000,000 cells"),
}


def refusal(path):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves memory
    command = [sys.executable, "-c", CHILD, path]
    child = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert (child.returncode, child.stderr) == (0, "")
    return child.stdout


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused_by_that_limit(name, tmp_path):
    make, cause = FILES[name]
    (tmp_path / name).write_bytes(make())
    assert cause in refusal(tmp_path / name)


@pytest.mark.parametrize(
    ("size", "cause"),
    [(limits.MAX_FILE_BYTES + 1, "limit of 8,192 MiB"), (3000 * MIB, "does not fit in memory")],
)
def test_a_vast_file_is_refused_unread(size, cause, tmp_path):
    with (tmp_path / "sparse.json").open("wb") as stream:
        stream.truncate(size)
    assert cause in refusal(tmp_path / "sparse.json")


def test_the_allowance_grows_with_the_compressed_size_between_two_bounds():
    assert [allowed_expansion(size * MIB) // MIB for size in (0, 10, 1000)] == [256, 1000, 8192]


def test_the_manual_states_the_limits_that_hold():
    page = (ROOT / "docs" / "limits.md").read_text()
    for name, value in vars(limits).items():
        if name.startswith(("MAX_", "FREE_")):
            assert (f"{value // MIB:,} MiB" if value % MIB == 0 else f"{value:,}") in page, name
