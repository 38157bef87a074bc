"""Fuzz the pickle reader under a memory cap: ``python -m tests.formats.pickle_fuzz SEED COUNT``.

It prints how many files were read and how many refused. Anything else ends it with an error.
"""

import collections
import pickle
import pickletools
import random
import resource
import sys
from itertools import pairwise

import numpy as np

from snellen import InputError
from snellen.core.source import Source
from snellen.formats.pickle import read_pickle
from tests.paths import CASES

CAP, PEAK = 2 * 2**30, 300 * 2**20
VAST = [b"J\xff\xff\xff\x7f", b"r\xff\xff\xff\x0f", b"\x8a\x08" + b"\x7f" * 8, b"B\xff\xff\xff\x7f"]


def originals():
    value = [
        {"bbox": np.arange(4, dtype="f4"), "id": np.int64(3), "score": 0.5, "name": np.str_("a")},
        collections.defaultdict(int, {(0, np.int64(1), 2): 3}),
        np.ones((2, 3), ">i2").T,
        {(1, 2)},
    ]
    files = [pickle.dumps(value, protocol) for protocol in range(6)]
    return files + [path.read_bytes() for path in sorted((CASES / "pickles").glob("*.pkl"))]


def opcodes(data):
    starts = [place for opcode, _, place in pickletools.genops(data)]
    pieces = (data[start:stop] for start, stop in pairwise([*starts, len(data)]))
    return [piece for piece in pieces if piece[:1] != pickle.FRAME]


def mutated(chance, pieces, pool):
    """Change whole opcodes, which gets past the parser, and sometimes bytes, which tests it."""
    pieces = list(pieces)
    for _ in range(chance.randint(1, 3)):
        at, kind = chance.randrange(len(pieces)), chance.random()
        if kind < 0.5:
            pieces[at : at + chance.randint(0, 1)] = [chance.choice(pool)]
        elif kind < 0.6:
            pieces[at] = chance.choice(VAST)
        elif kind < 0.7:
            pieces[at:at] = pieces[at : at + chance.randint(1, 6)] * chance.choice([1, 70])
        else:
            piece = bytearray(pieces[at])
            piece[chance.randrange(len(piece))] = chance.randrange(256)
            pieces[at] = bytes(piece)
    return b"".join(pieces)


def main(seed, count):
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    chance = random.Random(seed)
    files = [opcodes(data) for data in originals()]
    pool = [piece for pieces in files for piece in pieces] + [
        b"2",
        b"0",
        b"\x86",
        b"o",
        b"\x81",
    ] * 40
    start, read = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, 0
    for _ in range(count):
        data = mutated(chance, chance.choice(files), pool)
        try:
            read_pickle(Source("fuzz", data=data))
            read += 1
        except InputError:
            pass
        except BaseException:
            print(data)
            raise
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - start
    assert growth * (1 if sys.platform == "darwin" else 1024) < PEAK
    print(read, count - read)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
