"""Submissions that the official rules score without a word, although something is amiss."""

import numpy as np
import pytest

import snellen
from tests.benchmarks.grit.records import entry, guess, png, sample, write


def scored(folder, task, truths, guesses, files=()):
    write(folder, {f"truth/samples/ablation/{task}.json": truths} | entry(**{task: guesses}))
    result = snellen.score("grit", write(folder, dict(files)) / "truth", folder / "ablation")
    return result.metrics["overall.mean"], [one.code for one in result.warnings]


@pytest.mark.parametrize(
    ("true", "said", "score", "code"),
    [
        ("a", "", 100, "empty_answer_matches"),
        ("?", "The", 100, "empty_answer_matches"),
        ("a", "A.", 100, None),
        ("cat", "", 0, None),
        ("cat", '{"answer": "cat"}', 0, "structured_answers"),
        ("cat", "<think>Hm</think>cat", 0, "structured_answers"),
    ],
)
def test_vqa_keeps_the_official_score_and_says_what_is_amiss(tmp_path, true, said, score, code):
    truths = [sample(key, words=[true] * 10) for key in "xy"]
    mean, codes = scored(tmp_path, "vqa", truths, [guess(key, words=said) for key in "xy"])
    assert mean == score
    assert {"empty_answer_matches", "structured_answers"} & {*codes} == {code} - {None}


def dome():
    rows, columns = np.indices((40, 50))
    return np.stack([columns / 25 - 1, rows / 20 - 1, np.full(rows.shape, 0.7)], axis=-1)


def wall():
    return np.full((40, 50, 3), [0.3, 0.2, 0.9])


@pytest.mark.parametrize(
    ("scene", "change", "is_mirrored"),
    [
        (dome, lambda normals: normals[..., ::-1], True),  # BGR
        (dome, lambda normals: normals * [1, -1, 1], True),  # y down
        (dome, lambda normals: -normals, True),  # pointing into the surface
        (dome, lambda normals: normals * [1, -1, -1], False),  # two flips are a rotation
        (dome, lambda normals: np.random.default_rng(0).normal(size=normals.shape), False),
        (wall, lambda normals: normals[..., ::-1], False),  # a rotation undoes it on one plane
    ],
)
def test_a_mirror_is_named_where_it_costs_points(tmp_path, scene, change, is_mirrored):
    def image(normals):
        return png(np.rint(normals / np.linalg.norm(normals, axis=-1)[..., None] * 127.5 + 127.5))

    files = {
        "truth/normals/t.png": image(scene()),
        "ablation/normals/p.png": image(change(scene())),
    }
    truths = [sample(key, out_image_name="t.png") for key in "xy"]
    _, codes = scored(
        tmp_path, "normal", truths, [guess(key, normal="p.png") for key in "xy"], files
    )
    assert ("mirrored_normals" in codes) == is_mirrored
