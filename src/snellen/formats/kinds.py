"""Naming a file that is plainly of another kind than the one wanted, from its first bytes."""

from __future__ import annotations

import re

from snellen.core.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".gif", ".tif", ".tiff", ".ppm")
_CHECK = "check that it is the right file"
_UNPACK = "unpack it first; gzip and zip are read as they are"
_KINDS = (
    (rb"version https://git-lfs", "a Git LFS pointer, not the data", "run `git lfs pull`"),
    (rb"\s*<(?i:!doctype|html|\?xml)", "HTML or XML", "download the raw file, not its web page"),
    (rb"\x1f\x8b", "compressed twice", "unpack it once"),
    (rb"PK\x03\x04", "a zip archive", "unpack it first"),
    (rb"BZh\d1AY", "compressed with bzip2", _UNPACK),
    (rb"\xfd7zXZ", "compressed with xz", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "compressed with Zstandard", _UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK),
    (rb"(?s:.{257})ustar[\0 ]", "a tar archive", _UNPACK),
    (rb"\x80[\x02-\x05]", "a Python pickle", f"{_CHECK}; if it is, write it with json.dump"),
    (rb"\x93NUMPY", "a NumPy array", _CHECK),
    (rb"\x89HDF", "an HDF5 file", _CHECK),
    (rb"PAR1\x15", "a Parquet file", "export it as JSON or CSV"),
    (rb"\xd0\xcf\x11\xe0", "an Office document", "save it as CSV"),
    (rb"\{\\rtf", "rich text", "save it as plain text"),
    (rb"%PDF-", "a PDF", _CHECK),
    (rb"\x89PNG|\xff\xd8\xff", "an image", _CHECK),
    (rb"(?s:.{4})ftyp(hei|mif|avi)", "a HEIC or AVIF image", "convert it to JPEG or PNG"),
    (rb"\0\x05\x16\x07", "a macOS resource fork", "give the file whose name lacks the ._"),
)


def other_kind(source: object, data: bytes, code: str) -> InputError | None:
    """Give the error that says what data is, if its start shows that. Ask once reading fails."""
    for pattern, kind, fix in _KINDS:
        if re.match(pattern, data[:512]):
            return InputError(source, "", f"is {kind}", fix, code=code)
    return None
