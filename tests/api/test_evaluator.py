import json

import pytest

import snellen
from tests.benchmarks.coco.scenes import codes, dataset, found, thing

A, B = (0, 0, 40, 40), (100, 100, 40, 40)
TRUTH = dataset(thing(A), thing(A, image=2), images=[1, 2])


def evaluator(*batches, truth=TRUTH, **options):
    made = snellen.Evaluator("coco", truth, **options)
    for batch in batches:
        made.update(batch)
    return made


def test_padding_counts_once():
    padded = evaluator([found(A, 0.9)], [found(A, 0.5, image=2), found(A, 0.9)])
    assert len(padded) == 2
    assert padded.result().metrics["AP"] == 1


def test_a_repeat_that_differs_is_named_and_resolved_alike_in_any_order():
    right, wrong = [found(A, 0.9)], [found(B, 0.9)]
    one, other = (
        evaluator(a).merge(evaluator(b)).result() for a, b in [(right, wrong), (wrong, right)]
    )
    assert one.metrics == other.metrics
    assert "conflicting_repeats" in codes(one)


@pytest.mark.parametrize(
    "options", [{"max_dets": 5}, {"protocol": "tflite"}, {"class_offset": 1}, {"iou_type": "segm"}]
)
def test_evaluators_with_other_options_do_not_merge(options):
    empty = dataset()
    with pytest.raises(snellen.InputError, match="cannot merge"):
        evaluator(truth=empty).merge(evaluator(truth=empty, **options))


def test_the_truth_is_read_once(tmp_path):
    (tmp_path / "truth.json").write_text(json.dumps(TRUTH))
    kept = evaluator([found(B, 1)], truth=tmp_path / "truth.json")
    (tmp_path / "truth.json").unlink()
    kept.reset()
    kept.update([found(A, 1), found(A, 1, image=2)])
    assert kept.result().metrics["AP"] == 1


def test_nan_is_refused_at_the_batch_that_brings_it():
    with pytest.raises(snellen.InputError, match="NaN"):
        evaluator([found(A, float("nan"))])


def test_warnings_reach_python_at_the_callers_line():
    with pytest.warns(snellen.SnellenWarning, match="no_detections") as caught:
        evaluator().result()
    assert caught[0].filename == __file__
