"""Small truths and predictions, written out by rule."""

import io
import json
import zipfile

import numpy as np
from PIL import Image

from tests.paths import CASES

GRIT = CASES / "grit"
BOX = [0, 0, 10, 10]


def sample(key, *, new=False, new_concept=False, lemmas=(), query=None, **answer):
    """A truth record. An id that ends in _dist is a distorted twin's."""
    meta = {"is_new_source": new, "has_new_concept": new_concept}
    return {
        "input": {"example_id": key, "image_id": f"{key}.png", "task_query": query},
        "output": {"example_id": key, **answer},
        "meta": meta
        | {"is_distorted": key.endswith("_dist"), "concepts": [{"lemma": w} for w in lemmas]},
    }


def guess(key, confidence=0.5, **answer):
    return {"example_id": key, "confidence": confidence, **answer}


def public(*keys):
    return [{"example_id": key, "image_id": f"{key}.png", "task_name": "any"} for key in keys]


def png(pixels):
    stream = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(stream, "PNG")
    return stream.getvalue()


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, as_bytes(content))
    return stream.getvalue()


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(as_bytes(content))
    return root


def entry(**tasks):
    """A submission's members."""
    files = {f"ablation/{task}.json": records for task, records in tasks.items()}
    return {"ablation/params.json": {"params_in_millions": 3}} | files


def codes(error):
    return sorted(fault.code for fault in error.value.faults)
