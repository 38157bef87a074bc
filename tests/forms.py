"""The forms in which people save a file. Each is a function from clean bytes to other bytes."""

import gzip
import io
import zipfile

from snellen.core.source import Source

_RESOURCE_FORK = b"\0\x05\x16\x07\0\x02\0\0Mac OS X"


def source(data, name="file"):
    return Source(name, data=data.encode() if isinstance(data, str) else data)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return stream.getvalue()


def zipped_by_macos(files, folder="Résultats finaux"):
    """As Finder's Compress: a folder around the files, with litter in and beside it."""
    entries = {f"{folder}/": b"", f"{folder}/.DS_Store": b"\0\0\0\x01Bud1"}
    for name, data in files.items():
        parent, _, base = f"{folder}/{name}".rpartition("/")
        entries |= {f"{parent}/{base}": data, f"__MACOSX/{parent}/._{base}": _RESOURCE_FORK}
    return zipped(entries)


def _encoded(encoding, mark=""):
    return lambda data: (mark + data.decode()).encode(encoding)


ENCODINGS = {
    "byte-order mark": _encoded("utf-8-sig"),
    "UTF-16": _encoded("utf-16"),
    "UTF-16, big-endian": _encoded("utf-16-be", "\ufeff"),
    "UTF-16 without a mark": _encoded("utf-16-le"),
    "UTF-32": _encoded("utf-32"),
}
LINES = {
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \n") + b"\n\n",
}
PACKINGS = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "gzip in parts": lambda data: gzip.compress(data[:1]) + gzip.compress(data[1:]),
    "zip": lambda data: zipped({"data.json": data}),
    "zip by macOS": lambda data: zipped_by_macos({"data.json": data}),
    "zip of gzip": lambda data: zipped({"data.json.gz": gzip.compress(data)}),
    "gzip of zip": lambda data: gzip.compress(zipped({"data.json": data})),
}
