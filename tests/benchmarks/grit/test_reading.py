"""Submissions and truths: their faults, the forms in which people save them, and hostile ones."""

import copy
import gzip
import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import snellen
from snellen import InputError, grit
from snellen.core.source import Source
from tests.benchmarks.grit.records import (
    BOX,
    GRIT,
    codes,
    entry,
    guess,
    members,
    png,
    public,
    sample,
    write,
    zipped,
)

UP = np.full((4, 6, 3), (128, 128, 255), np.uint8)
MASK = {"counts": "21110O", "size": [2, 4]}
PERSON = [1, 1, 2, 9, 9, 2] + [0] * 45
ANSWERS = {
    "categorization": ({"words": ["café"]}, {"words": "café"}),
    "localization": ({"bboxes": [BOX]}, {"bboxes": [[0, 0, 10, 8]]}),
    "vqa": ({"words": ["2", "two", "3"]}, {"words": "2"}),
    "refexp": ({"bboxes": [BOX]}, {"bboxes": [BOX]}),
    "segmentation": ({"masks": [MASK]}, {"masks": [MASK]}),
    "keypoint": ({"points": [PERSON]}, {"points": [PERSON]}),
    "normal": ({"out_image_name": "up.png"}, {"normal": "up.png"}),
}
TRUTH = {task: [sample(key, **true) for key in "12"] for task, (true, _) in ANSWERS.items()}
GUESSES = {task: [guess(key, **answer) for key in "12"] for task, (_, answer) in ANSWERS.items()}
ENTRY = entry(**GUESSES) | {"ablation/normals/up.png": png(UP)}
OVERALL = pytest.approx((100 * 5 + 80 + 200 / 3) / 7, abs=0.00011)


@pytest.fixture
def truth(tmp_path):
    files = {f"samples/ablation/{task}.json": records for task, records in TRUTH.items()}
    return write(
        tmp_path / "vérité 1", files | {"normals/up.png": png(UP), "lemma2groups.json": {}}
    )


@pytest.fixture
def samples(tmp_path):
    files = {f"GRIT/samples/ablation/{task}.json": public(*"12") for task in TRUTH}
    files |= {"GRIT/samples/test/vqa.json": public("t"), "GRIT/images/1.png": png(UP)}
    return write(tmp_path / "public", files)


def faults_of(samples, files):
    with pytest.raises(InputError) as error:
        snellen.check("grit", samples, zipped(files), subset="ablation")
    return error


def test_a_sound_submission_passes_against_the_subset_that_it_names(samples, truth):
    assert snellen.check("grit", samples, zipped(ENTRY)) == ()
    assert snellen.check("grit", truth, zipped(ENTRY)) == ()


def test_check_takes_a_truth_that_names_no_images_as_score_does():
    truth = {"vqa": [record | {"input": record["output"]} for record in TRUTH["vqa"]]}
    assert snellen.check("grit", truth, {"vqa": GUESSES["vqa"]}) == ()


def test_check_lists_every_fault_at_once(samples, cli, tmp_path):
    files = entry(
        categorization=[guess("1", 90, words="a"), guess("2", words=["a"])],
        localization=[guess("1", bboxes=BOX), guess("2", bboxes=[[0, 0, float("nan"), 1]])],
        vqa=[guess("1", words="a"), guess("1", words="b"), guess("9", words="c")],
        refexp=[guess("1", boxes=[]), guess("2", bboxes=None), {"confidence": 1}],
        segmentation=[guess("1", masks=[MASK | {"size": [3, 4]}]), guess("2", masks=[])],
        keypoints=GUESSES["keypoint"],
        normal=[guess("1", normal="wide.png"), guess("2", normal="../params.json")],
    )
    files["ablation/normals/wide.png"] = png(np.zeros((4, 7, 3)))
    del files["ablation/params.json"]
    (tmp_path / "ablation.zip").write_bytes(zipped(files))
    outcome = cli("check", "grit", samples, tmp_path / "ablation.zip", "--json")
    assert outcome.status == 2
    assert sorted(outcome.codes) == [
        *("bad_confidence", "bad_id", "bad_path", "bad_rle", "bad_shape", "bad_words"),
        *("duplicate_id", "misnamed_file", "missing_field", "missing_id", "missing_params"),
        *("not_finite", "unknown_id", "wrong_size"),
    ]
    assert "categorization.json: sample '1': has confidence 90" in outcome.err
    assert "rename it keypoint.json" in outcome.err


@pytest.mark.parametrize("confidence", [-0.1, 1.001, float("nan"), None, "high", True])
def test_a_confidence_must_be_a_number_from_0_to_1(samples, confidence):
    files = entry(vqa=[guess("1", confidence, words="a"), guess("2", words="a")])
    assert codes(faults_of(samples, files)) == ["bad_confidence"]


@pytest.mark.parametrize(
    "params", [{}, {"params_in_millions": "big"}, {"params_in_millions": -1}, 7]
)
def test_the_parameter_count_must_be_a_number(samples, params):
    assert codes(faults_of(samples, ENTRY | {"ablation/params.json": params})) == ["bad_params"]


@pytest.mark.parametrize("folder", ["", "submission/", "Ablation/"])
def test_a_misnamed_folder_fails_the_check_but_is_scored(samples, truth, folder):
    files = {name.replace("ablation/", folder): content for name, content in ENTRY.items()}
    assert codes(faults_of(samples, files)) == ["misnamed_folder"]
    result = snellen.score("grit", truth, zipped(files))
    assert result.metrics["overall.mean"] == OVERALL
    assert "misnamed_folder" in [warning.code for warning in result.warnings]


def test_a_zip_of_an_absolute_path_is_not_called_empty(truth):
    files = {f"home/me/out/{name}": content for name, content in ENTRY.items()}
    with pytest.raises(InputError, match="found: home/me/out/ablation/"):
        snellen.score("grit", truth, zipped(files))


def test_the_other_subset_s_submission_is_refused(truth):
    files = {name.replace("ablation/", "test/"): content for name, content in ENTRY.items()}
    with pytest.raises(InputError, match="is for the test subset"):
        snellen.score("grit", truth, zipped(files))


@pytest.mark.parametrize("path", ["../../up.png", "/up.png", "..\\up.png", "C:/up.png", ""])
def test_a_normal_path_cannot_leave_its_folder(truth, tmp_path, path):
    files = entry(normal=[guess(key, normal=path) for key in "12"]) | {"up.png": png(UP)}
    with pytest.raises(InputError) as error:
        snellen.score("grit", truth, write(tmp_path / "entry", files))
    assert codes(error) == ["bad_path"]


@pytest.mark.parametrize("content", [png(UP)[:-30], b"text", png(UP[..., 0])])
def test_a_file_that_is_no_normal_map_is_named(samples, truth, content):
    files = ENTRY | {"ablation/normals/up.png": content}
    assert codes(faults_of(samples, files)) == ["bad_image"]
    with pytest.raises(InputError, match=r"normals/up\.png"):
        snellen.score("grit", truth, zipped(files))


def test_limits_on_paths_and_pixels(samples, monkeypatch):
    assert codes(faults_of(samples, ENTRY | {"../escape.json": []})) == ["bad_archive"]
    vast = [guess(key, masks=[{"counts": "0", "size": [10**5, 10**5]}]) for key in "12"]
    assert codes(faults_of(samples, entry(segmentation=vast))) == ["too_many_pixels"]
    monkeypatch.setattr("snellen.benchmarks.grit.normal_maps.MAX_NORMAL_PIXELS", 20)
    assert codes(faults_of(samples, ENTRY)) == ["too_many_pixels"]


def test_likely_slips_are_warned_of(samples):
    write(samples, {"GRIT/output_options/pets.json": ["dog"]})
    options = [record | {"output_options": "pets"} for record in public(*"12")]
    write(samples, {"GRIT/samples/ablation/categorization.json": options})
    files = entry(
        categorization=[guess(key, words="Dog") for key in "12"],
        localization=[guess(key, bboxes=[[50, 50, 10, 10]]) for key in "12"],
        refexp=[guess(key, bboxes=[[0.1, 0.1, 0.6, 0.9]]) for key in "12"],
        keypoint=[guess(key, points=[[0.2, 0.7, 2] * 17]) for key in "12"],
    )
    found = [warning.code for warning in snellen.check("grit", samples, zipped(files))]
    assert found == [
        "not_an_option",
        "inverted_boxes",
        "normalised_boxes",
        "normalised_points",
        "missing_tasks",
    ]


def test_an_upload_is_scored_in_memory_and_must_be_a_zip(truth):
    upload = Source("entry.zip", data=zipped(ENTRY), upload=True)
    assert snellen.score("grit", truth, upload).metrics["overall.mean"] == OVERALL
    with pytest.raises(InputError, match="not a zip"):
        snellen.score("grit", truth, Source("vqa.json", data=b"[]", upload=True))


def text(value):
    return json.dumps(value, indent=1, ensure_ascii=False)


def lines(value):
    return "\r\n\r\n".join(map(json.dumps, value if isinstance(value, list) else [value]))


SAVED_FORMS = {
    "byte-order mark": lambda value: text(value).encode("utf-8-sig"),
    "UTF-16 and CRLF": lambda value: text(value).replace("\n", "\r\n").encode("utf-16"),
    "JSON Lines with blank lines": lambda value: lines(value).encode(),
    "gzip": lambda value: gzip.compress(text(value).encode()),
    "ids as numbers": lambda value: text(value).replace('_id": "1"', '_id": 1.0').encode(),
    "numbers as text": lambda value: json.dumps(
        json.loads(text(value), parse_int=str, parse_float=str)
    ).encode(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_files_as_people_save_them(truth, form):
    clean = snellen.score("grit", truth, zipped(ENTRY))
    save = SAVED_FORMS[form]
    write(truth, {f"samples/ablation/{task}.json": save(rows) for task, rows in TRUTH.items()})
    files = {name: save(c) if name.endswith(".json") else c for name, c in ENTRY.items()}
    result = snellen.score("grit", truth, zipped(files))
    assert (result.metrics, result.signature) == (clean.metrics, clean.signature)


def test_every_way_to_name_the_inputs_gives_one_result(truth, tmp_path):
    clean = snellen.score("grit", truth, zipped(ENTRY))
    folder = write(tmp_path / "mon modèle", ENTRY)
    macos = {f"run 2/{name}": c for name, c in ENTRY.items()} | {"__MACOSX/._vqa.json": b"x"}
    loaded = GUESSES | {"normal": [guess(key, normal=UP) for key in "12"], "params_in_millions": 3}
    before = copy.deepcopy(GUESSES)
    archive = shutil.make_archive(tmp_path / "truth", "zip", tmp_path, truth.name)
    for labels, predictions in (
        (truth / "samples", folder),
        (truth / "samples" / "ablation", folder / "ablation"),
        (archive, zipped(macos)),
        (truth, sorted((folder / "ablation").glob("*.json"))),
        (truth, loaded),
    ):
        result = snellen.score("grit", labels, predictions)
        assert (result.metrics, result.signature) == (clean.metrics, clean.signature)
        assert result.warnings == clean.warnings
    assert before == GUESSES


def test_one_task_file_is_a_truth_too(truth, tmp_path):
    pred = write(tmp_path, {"my_normal.jsonl": GUESSES["normal"], "normals/up.png": png(UP)})
    file = truth / "samples" / "ablation" / "normal.json"
    assert snellen.score("grit", file, pred / "my_normal.jsonl").metrics["overall.mean"] == 100


def test_another_label_or_map_is_another_truth(truth):
    signatures = {snellen.score("grit", truth, zipped(ENTRY)).signature}
    for change in (
        {"normals/up.png": png(UP[..., ::-1])},
        {"samples/ablation/vqa.json": [sample(key, words=["4"]) for key in "12"]},
    ):
        signatures.add(snellen.score("grit", write(truth, change), zipped(ENTRY)).signature)
    assert len(signatures) == 3


def test_mixed_up_arguments_are_named(truth, samples, tmp_path, cli):
    pred = write(tmp_path, {"ablation.zip": zipped(ENTRY)}) / "ablation.zip"
    assert cli("score", "grit", pred, truth, "--json").codes[0] == "swapped_arguments"
    assert cli("check", "grit", pred, truth, "--json").codes[0] == "swapped_arguments"
    assert cli("score", "grit", samples, pred, "--json").codes == ["ambiguous"]
    assert "no labels" in cli("score", "grit", samples, pred, "--subset", "ablation").err


@pytest.mark.parametrize(
    ("task", "records", "code"),
    [
        ("vqa", [sample("1", words=[]), sample("1", words=[])], "duplicate_id"),
        ("vqa", [sample("1", words=[], new="maybe")], "bad_record"),
        ("refexp", [sample("1", bboxes=None)], "bad_truth"),
        ("keypoint", [sample("1", points=[[0] * 51])], "bad_truth"),
        ("segmentation", [sample("1", masks=[MASK, MASK | {"size": [4, 2]}])], "bad_truth"),
        ("segmentation", [sample("1", masks=[MASK | {"counts": "5"}])], "bad_rle"),
        ("normal", [sample("1", out_image_name="gone.png")], "missing_file"),
    ],
)
def test_faults_of_a_truth(truth, task, records, code):
    write(truth, {f"samples/ablation/{task}.json": records})
    with pytest.raises(InputError) as error:
        snellen.score("grit", truth, zipped(ENTRY))
    assert codes(error) == [code]


def test_a_real_truth_record_is_read(data):
    record = json.loads((data / "grit" / "history" / "seg_example.json").read_text())
    result = snellen.score("grit", {"seg": [record]}, {"seg": [record["output"]]})
    assert next(result.samples())["score"] == pytest.approx(1)


def test_the_reader_gives_image_paths_and_options(samples):
    record = public("a b/m/0")[0] | {"task_bbox": BOX, "output_options": "pets"}
    files = {"samples/test/categorization.json": [record], "output_options/pets.json": ["dog"]}
    write(samples / "GRIT", files)
    first, second = grit.read_samples(samples, subset="test")
    image = samples / "GRIT" / "images" / "a b/m/0.png"
    assert first == grit.Sample(
        "categorization", "a b/m/0", "a b/m/0.png", image, None, (0, 0, 10, 10), ("dog",)
    )
    assert [second] == list(grit.read_samples(samples, "vqa", subset="test"))
    write(samples / "GRIT", {"samples/test/vqa.json": [record | {"image_id": "../../x.png"}]})
    with pytest.raises(InputError, match="image_id"):
        list(grit.read_samples(samples, subset="test"))


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=6,
)


def mutated(value, data):
    """Replace or drop one part, at any depth."""
    if not isinstance(value, list | dict) or not value or data.draw(st.integers(0, 7)) == 7:
        return data.draw(JUNK)
    value = copy.copy(value)
    key = data.draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    if data.draw(st.integers(0, 7)) == 7:
        del value[key]
    else:
        value[key] = mutated(value[key], data)
    return value


@settings(max_examples=200)
@given(st.sampled_from(sorted(TRUTH)), st.booleans(), st.data())
def test_any_mutation_ends_in_a_result_or_an_input_error(task, in_truth, drawn):
    labels, guesses = TRUTH[task], GUESSES[task]
    if in_truth:
        labels = mutated(labels, drawn)
    else:
        guesses = mutated(guesses, drawn)
    truth = zipped({f"samples/ablation/{task}.json": labels, "normals/up.png": png(UP)})
    files = entry(**{task: guesses}) | {"ablation/normals/up.png": png(UP)}
    try:
        result = snellen.score("grit", truth, zipped(files), jobs=1)
    except InputError as error:
        assert all(fault.fix for fault in error.faults)
    else:
        assert all(0 <= row["score"] <= 1 for row in result.samples())


@given(st.data())
def test_a_damaged_zip_ends_in_a_result_or_an_input_error(drawn):
    content = bytearray(zipped(members(GRIT / "missing_tasks" / "test.zip")))
    content[drawn.draw(st.integers(0, len(content) - 1))] ^= drawn.draw(st.integers(1, 255))
    try:
        warnings = snellen.check("grit", GRIT / "missing_tasks", bytes(content))
    except InputError as error:
        assert all(fault.fix for fault in error.faults)
    else:
        assert "missing_tasks" in [warning.code for warning in warnings]


def test_a_task_under_two_names_is_refused():
    truth = {"localization": [sample("a", bboxes=[BOX])]}
    guesses = [guess("a", bboxes=[BOX])]
    with pytest.raises(InputError, match="two names"):
        snellen.score("grit", truth, {"localization": guesses, "loc": guesses})


def test_a_file_of_another_subset_than_the_one_asked_for_is_refused(tmp_path):
    names = [f"samples/{subset}/localization.json" for subset in ("ablation", "test")]
    write(tmp_path, {name: [sample("a", bboxes=[BOX])] for name in names})
    with pytest.raises(InputError, match="in the ablation subset"):
        snellen.score("grit", tmp_path / names[0], {"loc": [guess("a", bboxes=[])]}, subset="test")
