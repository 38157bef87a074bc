"""Random inputs: agreement with pycocotools, and what weights and shards promise."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import snellen
from snellen.core.evidence import Evidence
from tests.benchmarks.coco.scenes import dataset, pycocotools_evaluation, realistic, scenes

PROTOCOLS = [{}, {"protocol": "tflite", "keep_empty_images": True}]


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@given(drawn=st.data())
@settings(max_examples=70)
def test_agrees_with_pycocotools(iou_type, drawn):
    truth, results = drawn.draw(scenes(iou_type))
    expected = [
        None if v == -1 else v for v in pycocotools_evaluation(truth, results, iou_type).stats
    ]
    ours = snellen.score("coco", truth, results, iou_type=iou_type).metrics
    assert list(ours.values()) == pytest.approx(expected, abs=1e-12)


@given(scenes())
def test_a_changed_cap_gives_pycocotools_precision_at_that_cap(scene):
    arrays = pycocotools_evaluation(*scene, caps=[1, 2, 3]).eval
    ours = snellen.score("coco", *scene, max_dets=[1, 2, 3]).metrics
    for name, values in {
        "AP": arrays["precision"][:, :, :, 0, 2],
        "AR2": arrays["recall"][:, :, 0, 1],
        "ARm": arrays["recall"][:, :, 2, 2],
    }.items():
        expected = values[values > -1].mean() if (values > -1).any() else None
        assert ours[name] == pytest.approx(expected, abs=1e-12)


def resampled(truth, results, counts):
    """Really repeat each image, under new ids that keep the order."""
    copies = {int(key): [int(key) * 10 + n for n in range(count)] for key, count in counts.items()}

    def repeat(rows):
        return [row | {"image_id": new} for row in rows for new in copies[row["image_id"]]]

    things = [{k: v for k, v in one.items() if k != "id"} for one in repeat(truth["annotations"])]
    return dataset(*things, images=[new for ids in copies.values() for new in ids]), repeat(results)


@pytest.mark.parametrize("options", PROTOCOLS)
@pytest.mark.parametrize(("tied", "most"), [(False, 3), (True, 1)])
@given(drawn=st.data())
@settings(max_examples=30)
def test_weights_equal_rescoring_a_resampled_set(options, tied, most, drawn):
    truth, results = drawn.draw(scenes(tied=tied))
    result = snellen.score("coco", truth, results, **options)
    counts = {key: drawn.draw(st.integers(0, most)) for key in result.evidence.ids}
    weighted = result.rules.summariser(result.evidence)(np.array(list(counts.values()), float))
    again = snellen.score("coco", *resampled(truth, results, counts), **options)
    assert weighted.metrics == pytest.approx(again.metrics, abs=1e-12)
    assert weighted.classes == pytest.approx(again.classes, abs=1e-12)


@pytest.mark.parametrize("options", PROTOCOLS)
@given(scene=scenes(), seed=st.integers(0, 9))
@settings(max_examples=25)
def test_overlapping_shards_of_evidence_merge_into_the_whole(options, scene, seed):
    result = snellen.score("coco", *scene, **options)
    owner = np.random.default_rng(seed).integers(0, 3, len(result.evidence))
    merged = Evidence.merge([result.evidence.select(owner != shard) for shard in (2, 0, 1)])
    assert result.rules.summariser(merged)(merged.ones()).metrics == result.metrics


@given(scenes())
@settings(max_examples=25)
def test_an_image_score_is_its_ap_when_scored_alone(scene):
    result = snellen.score("coco", *scene)
    summarise = result.rules.summariser(result.evidence, ["AP"])
    alone = [summarise(weights).metrics["AP"] for weights in np.eye(len(result.evidence))]
    assert [row["score"] for row in result.samples()] == pytest.approx(alone)


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@given(drawn=st.data())
@settings(max_examples=15)
def test_evaluators_merged_in_any_order_with_padding_equal_the_whole(iou_type, drawn):
    truth, results = drawn.draw(scenes(iou_type))
    ranks = [snellen.Evaluator("coco", truth, iou_type=iou_type) for _ in range(3)]
    for image in truth["images"]:
        for rank in drawn.draw(st.sets(st.integers(0, 2), min_size=1)):
            ranks[rank].update([row for row in results if row["image_id"] == image["id"]])
    first, *others = pickle.loads(pickle.dumps(drawn.draw(st.permutations(ranks))))
    merged, whole = (
        first.merge(*others).result(),
        snellen.score("coco", truth, results, iou_type=iou_type),
    )
    assert (merged.metrics, merged.signature) == (whole.metrics, whole.signature)
    assert "conflicting_repeats" not in [notice.code for notice in merged.warnings]


def test_processes_and_a_cluster_that_loses_a_worker_give_the_local_result(cluster):
    scene = realistic(images=60)
    local = snellen.diagnose("coco", *scene).metrics
    assert snellen.diagnose("coco", *scene, jobs=2).metrics == local
    with cluster.losing_a_worker():
        assert snellen.diagnose("coco", *scene, scheduler=cluster.address).metrics == local
