"""FashionIQ and CIRCO on a live server, with their real annotations."""

import gzip
import json

import numpy as np
import pytest

import snellen
from snellen.server.scoring.worker import working
from tests.server.hosting import live
from tests.server.test_benchmarks import host


def submit(cli, lab, file):
    token = lab.person("ada").token
    with live(lab.site) as url, working(lab.site, 1):
        sent = cli("submit", url, "b", file, "--token", token, "--json")
    assert sent.status == 0, sent.err
    return sent.json["metrics"]


def test_a_circo_board_gives_the_official_values(cli, open_lab, tmp_path, data):
    root = data / "circo"
    keys = {"truth": root, "public": root, "options": {"split": "val"}, "precision": 9}
    found = submit(cli, host(open_lab, tmp_path, "circo", **keys), root / "submission_val.json.gz")
    assert found == pytest.approx(json.loads((root / "expected.json").read_text()), abs=1e-6)


def test_a_fashioniq_board_ranks_embeddings_in_the_val_gallery(cli, open_lab, tmp_path, data):
    root, rng = data / "fashioniq", np.random.default_rng(0)
    queries, names = (
        json.loads(gzip.decompress((root / f"{kind}.dress.val.json.gz").read_bytes()))
        for kind in ("captions/cap", "image_splits/split")
    )
    vectors = dict(zip(names, rng.normal(size=(len(names), 8)), strict=True))
    query = rng.normal([vectors[one["target"]] for one in queries])
    arrays = {"query": query, "image_names": names, "gallery": list(vectors.values())}
    np.savez(tmp_path / "model.npz", pair_ids=np.arange(len(queries)), **arrays)
    keys = {"truth": root, "public": root, "options": {"protocol": "val"}, "precision": 9}
    found = submit(cli, host(open_lab, tmp_path, "fashioniq", **keys), tmp_path / "model.npz")
    offline = snellen.score("fashioniq", root, tmp_path / "model.npz", protocol="val").metrics
    assert 10 < found["dress.recall@10"] == pytest.approx(offline["dress.recall@10"])
    assert found.get("average") is None
