"""The golden cases, and small inputs that tests build."""

import gzip
import json
import pickle

import pytest

import snellen
from tests.paths import CASES

HICO_CASES = ("hico-hand", "hico-edges", "hico-numpy", "hico-200")
VCOCO_CASES = ("vcoco-hand", "vcoco-edges", "vcoco-dense", "vcoco-200", "vcoco-upt")

LEFT, RIGHT, FAR = [10, 10, 49, 109], [200, 10, 239, 109], [400, 300, 439, 399]
BIKE, OTHER_BIKE = [20, 80, 99, 139], [210, 80, 289, 139]
BICYCLE, HORSE = 1, 17
HOLD, NO_INTERACTION, RIDE, WASH = 36, 57, 76, 111


def path_of(case, name):
    plain = CASES / "hoi" / case / name
    return plain if plain.exists() else plain.with_name(f"{name}.gz")


def loaded(case, name):
    """A case's file as Python's own readers give it. These are our fixtures, so pickle is safe."""
    path = path_of(case, name)
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return pickle.loads(data) if name.endswith(".pkl") else json.loads(data)


def near(value):
    return None if value is None else pytest.approx(value, abs=1e-6)


def codes(result):
    return {warning.code for warning in result.warnings}


def refusal(benchmark, truth, predictions, **options):
    with pytest.raises(snellen.InputError) as caught:
        snellen.score(benchmark, truth, predictions, **options)
    return caught.value


def image(name, *triplets):
    """A record of parallel arrays, from (human, object box, object, verb[, score]) rows."""
    keys = ("boxes_h", "boxes_o", "object", "verb", "score")
    width = len(triplets[0]) if triplets else len(keys)
    columns = {key: [row[at] for row in triplets] for at, key in enumerate(keys[:width])}
    return {"filename": name, **columns}


def saved(path, value, protocol=4):
    data = pickle.dumps(value, protocol) if path.suffix == ".pkl" else json.dumps(value).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
