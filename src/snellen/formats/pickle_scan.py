"""Checks on a pickle's opcodes, made before Python's unpickler sees them.

The unpickler can be harmed without any import. A memo index reserves memory for all indexes
below it, and hashing a key of nested tuples overflows the C stack or never ends.

A regular expression skips over what is plainly safe, which is all of a usual file. Only a file
with other tuples has its stack followed, opcode by opcode.
"""

from __future__ import annotations

import io
import pickletools
import re
from collections import Counter
from pickle import UnpicklingError

_SHORT = 48  # longer strings are stepped over in Python
_MAX_KEY_PARTS = 64
_WORTH_SAMPLING, _SAMPLED_OPCODES = 1 << 20, 12_000
_FIXED = {"G": 8, "j": 4, "J": 4, "M": 2, "K": 1, "h": 1, "q": 1} | dict.fromkeys("}](eu\x94", 0)
_OPCODES = {ord(opcode.code): opcode for opcode in pickletools.opcodes}
_PUTS = {"PUT", "BINPUT", "LONG_BINPUT"}
_GETS = {"GET", "BINGET", "LONG_BINGET"}
_TUPLES = {"TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"}
_OUTSIDE = {"EXT1", "EXT2", "EXT4", "PERSID", "BINPERSID", "NEXT_BUFFER", "READONLY_BUFFER"}
_KEYS = {  # where the operands that an opcode hashes are, among those that it takes
    "SETITEM": slice(1, 2),
    "SETITEMS": slice(1, None, 2),
    "DICT": slice(0, None, 2),
    "ADDITEMS": slice(1, None),
    "FROZENSET": slice(None),
}


def check_opcodes(data: bytes) -> int:
    """Return where the pickle ends. Raise `UnpicklingError` or `ValueError` if it is unsafe."""
    plain = _plain_run(data)
    stream = io.BytesIO(data)
    while True:
        run = plain.match(data, stream.tell())
        stream.seek(run.end() if run else stream.tell())
        opcode, _ = _read_opcode(stream, len(data))
        if opcode.name == "STOP":
            return stream.tell()
        if opcode.name in _TUPLES:
            return _follow_stack(data)


def _plain_run(data: bytes) -> re.Pattern[bytes]:
    """Match a run of whole opcodes that are safe whatever is on the stack.

    A tuple is safe if it is a few literal numbers, or if it goes straight to REDUCE or BUILD,
    whose targets all refuse nested tuples.
    """
    top = min(len(data) >> 26, 0x7F)
    index = rb"...[\x00-\x%02x]" % top if top else rb"..[\x00-\x%02x]\x00" % (len(data) >> 18)
    real, whole = rb"G........", rb"(?:K.|M..)"
    short = b"|".join(rb"\x%02x.{%d}" % (length, length) for length in range(_SHORT))
    long = b"|".join(rb"\x%02x\0\0\0.{%d}" % (length, length) for length in range(_SHORT))
    dicts = _common_dicts(data, index) if len(data) > _WORTH_SAMPLING else []
    forms = [  # a turn of the loop costs more than a long match, so long matches go first
        *(one * times for times in (4, 1) for one in dicts),
        rb"h.(?:h.h.h.|%b|)" % real,
        rb"%b(?:%b|)" % (real, real * 3),
        rb"\x8c(?:%b)(?:\x94%b|)" % (short, real),
        rb"\((?:(?:%b|%b){1,8}t|)" % (real, whole),
        rb"\x94\x94+",
        rb"[}\]\x94)NeuasRb\x88\x89\x93]",
        rb"r%b" % index,
        rb"%b(?:\x85|%b(?:\x86|%b\x87)|)" % (whole, whole, whole),
        rb"[jJ]....|[q\x80].|\x95........",
        rb"[\x85\x86\x87t](?:\x94|q.|r%b)?[Rb]" % index,
        rb"c[\w.]+\n\w+\n|0",
        rb"[CU](?:%b)" % short,
        rb"[XB](?:%b)" % long,
        rb"",  # before Python 3.11.5, a possessive loop ends in the wrong place if a turn fails
    ]
    return re.compile(rb"(?:%b)*+" % b"|".join(forms), re.DOTALL)


def _common_dicts(data: bytes, index: bytes) -> list[bytes]:
    """Patterns for the small dicts of plain numbers that fill the start of a file."""
    patterns = {code: re.escape(code.encode("latin1")) + b"." * n for code, n in _FIXED.items()}
    patterns["r"] = b"r" + index
    stream, codes = io.BytesIO(data), ""
    while len(codes) < _SAMPLED_OPCODES and not codes.endswith("."):
        codes += _read_opcode(stream, len(data))[0].code
    shapes = Counter(re.findall("}[^}u]{1,40}u", codes))
    return [
        b"".join(map(patterns.__getitem__, shape))
        for shape, count in shapes.most_common(3)
        if count > 20 and patterns.keys() >= set(shape)
    ]


def _read_opcode(stream: io.BytesIO, size: int) -> tuple[pickletools.OpcodeInfo, object]:
    code = stream.read(1)
    if not code:
        raise EOFError
    opcode = _OPCODES.get(code[0])
    if opcode is None:
        raise UnpicklingError(f"byte {stream.tell():,} is not an opcode")
    if opcode.name in _OUTSIDE:
        raise UnpicklingError(f"{opcode.name} refers to data outside the file")
    if opcode.name == "STRING":  # Python 2's text form, which pickletools reads only as ASCII
        return opcode, stream.readline()
    argument = opcode.arg.reader(stream) if opcode.arg else None
    if opcode.name in _PUTS and isinstance(argument, int) and argument > max(size, 0xFF):
        raise UnpicklingError(f"memo index {argument:,} is beyond the file's size")
    return opcode, argument


def _follow_stack(data: bytes) -> int:
    """Run the opcodes on a stack of sizes: how many values hashing each object would visit."""
    stream = io.BytesIO(data)
    stack: list[int] = []
    marks: list[int] = []
    memo: dict[object, int] = {}
    while True:
        opcode, argument = _read_opcode(stream, len(data))
        name = opcode.name
        if name == "STOP":
            return stream.tell()
        if name in _PUTS or name == "MEMOIZE":
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in _GETS:
            stack.append(memo[argument])
        elif name == "MARK":
            marks.append(len(stack))
        elif name == "POP" and marks and marks[-1] == len(stack):
            marks.pop()
        else:
            stack += _results(opcode, _operands(opcode, stack, marks))


def _operands(opcode: pickletools.OpcodeInfo, stack: list[int], marks: list[int]) -> list[int]:
    before = opcode.stack_before
    if pickletools.markobject in before:
        start = marks.pop() - before.index(pickletools.markobject)
    else:
        start = len(stack) - len(before)
    if start < (marks[-1] if marks else 0):
        raise UnpicklingError(f"{opcode.name} has too few operands")
    operands = stack[start:]
    del stack[start:]
    return operands


def _results(opcode: pickletools.OpcodeInfo, operands: list[int]) -> list[int]:
    if opcode.name in _TUPLES:
        return [min(1 + sum(operands), _MAX_KEY_PARTS + 1)]
    if opcode.name in _KEYS and max(operands[_KEYS[opcode.name]], default=0) > _MAX_KEY_PARTS:
        raise UnpicklingError(f"a key is a tuple of more than {_MAX_KEY_PARTS} parts")
    # An opcode that changes an object in place leaves it on the stack, even if it is a tuple.
    return [operands[0] if operands else 1] * len(opcode.stack_after)
