"""The golden CIRR cases, as paths and as fresh objects."""

import json

import numpy as np
import pytest

import snellen
from tests.paths import CASES

FOLDER = CASES / "cirr"
TRUTH = FOLDER / "data"
RECALL = FOLDER / "submissions" / "ok_recall.json"
SUBSET = FOLDER / "submissions" / "ok_subset.json"
EMBEDDINGS = FOLDER / "embeddings" / "ok_plain.npz"


def load(path):
    return json.loads(path.read_bytes())


def annotations():
    return {
        "captions": load(TRUTH / "captions" / "cap.rc2.val.json"),
        "image_splits": load(TRUTH / "image_splits" / "split.rc2.val.json"),
    }


def arrays():
    with np.load(EMBEDDINGS) as stored:
        return dict(stored)


def metrics(predictions, truth=TRUTH, **options):
    return snellen.score("cirr", truth, predictions, **options).metrics


def refusal(predictions, truth=TRUTH, **options):
    """Each cause of the refusal, with its message."""
    with pytest.raises(snellen.InputError) as caught:
        snellen.score("cirr", truth, predictions, **options)
    return {fault.code: str(fault) for fault in caught.value.faults}
