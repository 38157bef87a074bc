"""A base that was cut short does not let a worse model pass."""

import json
import shutil
import zipfile

import pytest

import snellen
from snellen.formats.run_record import write_run_record
from tests.analysis.test_thresholds import crowd
from tests.benchmarks.coco.scenes import found

RULES = {"rule": [{"metric": "AP", "max_drop": 0.01}]}
TRUTH, WHOLE = crowd()
WORSE = [one for place, one in enumerate(WHOLE) if place % 20]  # a twentieth of the boxes are lost


def first(images):
    return [one for one in WHOLE if one["image_id"] <= images]


def gate(base, new, rules=RULES, truth=TRUTH, **options):
    return snellen.gate(base, new, rules, truth=truth, resamples=200, **options)


def codes(outcome):
    return [one.code for one in outcome.warnings]


@pytest.mark.parametrize("images", [0, 100, 170])
def test_a_worse_model_does_not_pass_against_a_base_that_was_cut_short(images):
    assert gate(WHOLE, WORSE).verdict == "fail"
    decision = gate(first(images), WORSE)
    assert decision.verdict == "unsure" and "base_incomplete" in codes(decision)
    assert f"no answer for {200 - images} images" in decision.checks[0].reason


def test_a_sign_off_gives_the_gaps_as_its_cause():
    rules = {"rule": [{"metric": ["AP", "recall"], "max_drop": 0.01}]}
    outcome = snellen.signoff(first(100), WORSE, truth=TRUTH, rules=rules, resamples=200)
    assert outcome.verdict == "unsure" and "no answer for 100 images" in outcome.cause
    assert snellen.signoff(first(100), WORSE, truth=TRUTH, rules=rules, trust_base=True)


def test_a_base_that_finds_nothing_on_a_few_images_still_lets_a_good_model_pass():
    decision = gate([one for one in WHOLE if one["image_id"] % 20], WHOLE)
    assert decision.verdict == "pass" and "base_incomplete" not in codes(decision)


def test_two_runs_that_both_score_nothing_do_not_pass():
    truth, results = crowd(500)
    misread = [one | {"category_id": 3} for one in results]
    for limit in ("max_drop", "max_relative_drop"):
        rules = {"rule": [{"metric": "AP", limit: 0.01}]}
        (check,) = gate(misread, misread, rules, truth).checks
        assert check.verdict == "unsure" and "scores too little" in check.reason


def test_images_without_objects_are_no_gaps():
    truth = TRUTH | {"annotations": [one for one in TRUTH["annotations"] if one["image_id"] <= 99]}
    faint = [found((0, 0, 9, 9), 0.01, image=image) for image in range(100, 201)]
    assert gate(first(99), first(99) + faint, truth=truth).verdict == "pass"


def test_gaps_change_neither_a_failure_nor_a_floor():
    assert gate(first(150), WHOLE[::3]).verdict == "fail"
    assert gate(first(100), WHOLE, {"rule": [{"metric": "AP", "min": 0.1}]}).verdict == "pass"


def test_a_better_model_passes_the_gate_against_a_sparse_base_with_a_warning():
    decision = gate(first(100), WHOLE)
    assert decision.verdict == "pass" and "base_incomplete" in codes(decision)
    assert snellen.signoff(first(100), WHOLE, truth=TRUTH, rules=RULES).verdict == "unsure"


def test_a_slice_that_lies_in_a_small_gap_is_warned_of():
    late = {"light": {key: "night" if key > 165 else "day" for key in range(1, 201)}}
    results = [snellen.score("coco", TRUTH, one, attributes=late) for one in (first(165), WHOLE)]
    for part, expected in (("light=day", False), ("light=night", True)):
        rules = {"rule": [{"metric": "AP", "slice": part, "max_drop": 0.01}]}
        assert ("base_incomplete" in codes(gate(*results, rules, None))) == expected


def test_a_flag_or_the_record_of_its_run_vouches_for_a_base(cli, tmp_path):
    files = {"base.json": first(100), "new.json": WORSE, "truth.json": TRUTH}
    for name, value in files.items():
        (tmp_path / name).write_text(json.dumps(value))
    (rules := tmp_path / "gate.toml").write_text('[[rule]]\nmetric = "AP"\nmax_drop = 0.01')
    base, new, truth = (tmp_path / name for name in files)
    given = base, new, "--truth", truth, "--rules", rules, "--resamples", 100
    for command in ("gate", "signoff"):
        assert [cli(command, *given, *flag).status for flag in ([], ["--trust-base"])] == [3, 0]
    for images, not_run, status in ((100, 0, 3), (200, 100, 3), (200, 0, 0)):
        write_run_record(base, {"images": images}, [], not_run)
        assert cli("gate", *given).status == status


@pytest.mark.parametrize("name", ["hicodet", "benchlmm", "grit"])
def test_other_benchmarks_have_gaps_too(demo_of, tmp_path, name):
    files, saved = demo_of(name)
    (whole,) = next(iter(files.models.values()))
    cut = tmp_path / whole.name
    if name == "hicodet":
        records = json.loads(whole.read_text())
        cut.write_text(json.dumps(records[: len(records) // 2]))
    elif name == "benchlmm":
        for path in shutil.copytree(whole, cut).glob("*.jsonl"):
            path.write_text("\n".join(path.read_text().splitlines()[::2]))
    else:
        with zipfile.ZipFile(whole) as source, zipfile.ZipFile(cut, "w") as target:
            for member in source.namelist():
                if not member.endswith(("vqa.json", "refexp.json", "localization.json")):
                    target.writestr(member, source.read(member))
    base = snellen.score(name, files.truth, cut, **files.options)
    main = base.rules.headline(base.evidence)[0]
    rules = {"rule": [{"metric": main, "max_relative_drop": 0.5, "min_samples": 2}]}
    assert "base_incomplete" not in codes(gate(base, saved[1], rules, None, trust_base=True))
    assert "base_incomplete" in codes(gate(base, saved[1], rules, None))


def test_without_labels_a_base_that_lacks_many_images_cannot_vouch_for_them():
    rules = {"rule": [{"metric": "agreement.kept", "min": 0.9}]}
    outcome = snellen.signoff(first(100), WHOLE, rules=rules, resamples=100)
    assert outcome.verdict == "unsure" and "has no answer for" in outcome.cause
    assert snellen.signoff(first(100), WHOLE, rules=rules, resamples=100, trust_base=True)
    assert snellen.signoff(first(190), WHOLE, rules=rules, resamples=100)
    outcome = snellen.signoff(first(100), WHOLE, resamples=100)  # it gains too much
    assert outcome.verdict == "fail" and "base_incomplete" in codes(outcome)


def test_a_sign_off_of_unlike_parts_names_a_flag_that_it_has():
    with pytest.raises(snellen.InputError, match="--image-ids"):
        snellen.signoff(first(100), WHOLE, truth=TRUTH, seen_only=True)
