"""Bounds on what a file may ask of the machine. Each lies well above what real data needs."""

MIB = 2**20

MAX_FILE_BYTES = 8192 * MIB
"""The most that one file, pipe or archive may hold once expanded."""

FREE_EXPANSION_BYTES = 256 * MIB
MAX_EXPANSION_RATIO = 100
"""Compressed data may expand to the larger of that size and this many times its own."""

FREE_VALUES = 2_000_000
MAX_VALUES_A_BYTE = 25
"""Compressed data may hold the larger of that many values and this many for each of its bytes.

Parsing makes an object of each value, so three bytes such as ``{},`` cost 72 in memory.
"""

MAX_EMPTY_RECORDS = 1_000  # at the start of a list, before the rest is left unread
MAX_ARCHIVE_ENTRIES = 200_000
MAX_ARRAY_HEADER_BYTES = 10_000
MAX_CSV_CELLS = 50_000_000
MAX_NESTING = 100
MAX_OUTLINE_PIXELS = 4_000_000  # of one mask's polygons; the codec holds it all in memory
MAX_PIXELS = 100_000_000
MAX_YAML_CHARACTERS = 500_000  # the parser is slow, and keeps 600 bytes for each value


def allowed_expansion(compressed: int) -> int:
    """How many bytes compressed data of this size may expand to."""
    return min(MAX_FILE_BYTES, max(FREE_EXPANSION_BYTES, MAX_EXPANSION_RATIO * compressed))
