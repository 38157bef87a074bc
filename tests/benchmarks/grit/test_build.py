import gzip
import json
import pickle

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import snellen
from snellen import grit
from snellen.benchmarks.grit.build.concepts import find_lemmas, lemma_groups
from snellen.benchmarks.grit.build.corruptions import CORRUPTIONS, STRENGTHS, corrupt
from snellen.benchmarks.grit.tasks import GROUPS, TASKS
from snellen.datasets.coco_classes import COCO_NAMES
from tests.benchmarks.grit.records import png, write

PHOTO = png(np.random.RandomState(0).randint(0, 256, (20, 30, 3)))
POSE = [2, 2, 2, 9, 9, 1] + [0] * 45


def thing(key, image, category, **more):
    square = {"bbox": [2, 3, 10, 8], "segmentation": [[2, 3, 12, 3, 12, 11, 2, 11]]}
    return {"id": key, "image_id": image, "category_id": category, **square, **more}


def coco(names, *things):
    return {
        "images": [
            {"id": i, "file_name": f"COCO_val_{i:04}.png", "height": 20, "width": 30}
            for i in (1, 2)
        ],
        "categories": [{"id": key, "name": name} for key, name in enumerate(names, 1)],
        "annotations": list(things),
    }


@pytest.fixture
def sources(tmp_path):
    things = [
        thing(1, 1, 1),
        thing(2, 1, 1),
        thing(3, 2, 2),
        thing(4, 2, 1),
        thing(5, 2, 1, iscrowd=1),
    ]
    people = [thing(1, 1, 1, keypoints=POSE), thing(2, 1, 1, keypoints=[0] * 51)]
    people += [thing(3, 2, 1, keypoints=POSE)]
    refs = [
        {
            "ann_id": 3,
            "split": split,
            "sentences": [{"sent_id": n, "sent": "man by it"} for n in ids],
        }
        for split, ids in (("train", [0]), ("val", [1, 2]))
    ]
    questions = [{"question_id": i, "image_id": i, "question": "Any hot dogs?"} for i in (1, 2)]
    answers = [{"question_id": i, "answers": [{"answer": "yes"}] * 10} for i in (1, 2)]
    files = {f"{folder}/COCO_val_000{i}.png": PHOTO for folder in ("city", "farm") for i in (1, 2)}
    files |= {f"maps/COCO_val_000{i}.png": png(np.full((20, 30, 3), (9, 99, 199))) for i in (1, 2)}
    files |= {
        "city.json": coco(["dog", "cat", "bus"], *things),
        "farm.json": coco(["dog", "Zebra"], thing(1, 1, 1), thing(2, 2, 2)),
        "people.json": coco(["person"], *people),
        "refs(unc).p": pickle.dumps(refs, protocol=0),
        "questions.json": {"questions": questions},
        "answers.json": {"annotations": answers},
    }
    return write(tmp_path, files)


@pytest.fixture
def build(cli, sources, monkeypatch):
    monkeypatch.chdir(sources)
    return lambda options, out="exam": cli("grit", "build", out, *options.split(), "--json")


EVERYTHING = (
    "--instances city.json city --new-instances farm.json farm --keypoints people.json city "
    "--vqa questions.json answers.json city --new-refcoco refs(unc).p city.json city "
    "--normals maps city"
)


def truth_of(root, task):
    records = json.loads((root / "samples" / "ablation" / f"{task}.json").read_text())
    return [record for record in records if not record["meta"]["is_distorted"]]


def score_against_itself(root):
    path = root.parent / "ablation.zip"
    with grit.SubmissionWriter(path, params_in_millions=0) as writer:
        for file in (root / "samples" / "ablation").iterdir():
            for output in (record["output"] for record in json.loads(file.read_text())):
                answer = output[TASKS[file.stem].truth_field]
                if file.stem == "normal":
                    answer = np.asarray(Image.open(root / "normals" / answer))
                writer.add(file.stem, output["example_id"], (output["words"] or [answer])[0], 1)
    assert snellen.check("grit", root / "public", path) == ()
    return snellen.score("grit", root, path).metrics


def test_every_kind_of_source_makes_an_exam_that_scores_100_against_itself(build, sources):
    assert list(build(EVERYTHING).json["samples"]) == list(TASKS)
    metrics = score_against_itself(sources / "exam")
    for name in (
        *(f"acc.any.agg.{task.key}.mean" for task in TASKS.values()),
        "acc.any.dist.all.mean",
    ):
        assert metrics[name] == pytest.approx(100, abs=0.01)
    assert "acc.animals.agg.cat.mean" in metrics


def test_the_public_part_has_every_image_and_no_label(build, sources):
    build(EVERYTHING)
    public = sources / "exam" / "public"
    samples = list(grit.read_samples(public))
    assert samples == list(grit.read_samples(sources / "exam"))
    assert all(Image.open(sample.image).size == (30, 20) for sample in samples)
    assert samples[0].options == ("dog", "cat", "bus")
    assert {path.name for path in public.iterdir()} == {"images", "samples", "output_options"}
    keys = {
        key
        for file in public.glob("samples/*/*")
        for r in json.loads(file.read_text())
        for key in r
    }
    assert keys == {
        "example_id",
        "image_id",
        "task_name",
        "task_query",
        "task_bbox",
        "output_options",
    }


def test_boxes_become_corners_crowds_are_left_out_and_absent_categories_are_asked_for(
    build, sources
):
    assert build("--instances city.json city --absent 5").codes == ["left_out"]
    asked = [
        (record["input"]["image_id"][-5], record["input"]["task_query"], record["output"]["bboxes"])
        for record in truth_of(sources / "exam", "localization")
    ]
    box = [2, 3, 12, 11]
    assert asked == [
        *(("1", "dog", [box, box]), ("1", "cat", []), ("1", "bus", [])),
        *(("2", "cat", [box]), ("2", "bus", [])),
    ]
    assert len(truth_of(sources / "exam", "categorization")) == 4


def test_what_the_other_sources_give(build, sources):
    build(EVERYTHING)
    people, questions, phrases = (
        truth_of(sources / "exam", t) for t in ("keypoint", "vqa", "refexp")
    )
    assert people[0]["output"]["points"] == [POSE]
    assert questions[1]["output"]["words"] == ["yes"] * 10
    assert questions[1]["input"]["image_id"] == "city/COCO_val_0002.png"
    assert [one["lemma"] for one in questions[1]["meta"]["concepts"]] == ["hot dog"]
    assert [one["input"]["example_id"] for one in phrases] == ["city_ref_1", "city_ref_2"]
    assert [one["lemma"] for one in phrases[0]["meta"]["concepts"]] == ["cat", "man"]


@pytest.mark.parametrize(("option", "new"), [("", {"Zebra"}), ("--new-concept dog", {"dog"})])
def test_new_concepts_are_named_or_else_those_of_new_sources_alone(build, sources, option, new):
    build(f"--instances city.json city --new-instances farm.json farm {option}")
    records = truth_of(sources / "exam", "categorization")
    assert {one["output"]["words"][0] for one in records if one["meta"]["has_new_concept"]} == new
    assert all(
        one["meta"]["is_new_source"] == ("farm" in one["input"]["image_id"]) for one in records
    )


def test_a_seed_fixes_every_byte(build, sources):
    def files(out, seed):
        build(f"--instances city.json city --seed {seed} --limit 3 --distortion noise", out)
        paths = filter(lambda path: path.is_file(), (sources / out).rglob("*"))
        return {path.relative_to(sources / out): path.read_bytes() for path in paths}

    assert files("a", 1) == files("b", 1) != files("c", 2)
    records = json.loads(
        (sources / "a" / "samples" / "ablation" / "categorization.json").read_text()
    )
    assert len(truth_of(sources / "a", "categorization")) == 3
    assert records[-1]["meta"]["distortion"].endswith("_noise")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("", "usage"),
        ("--instances city.json maps/nowhere", "missing_file"),
        ("--instances questions.json city", "not_coco"),
        ("--instances city.json city --distortion twirl", "bad_option"),
        ("--instances city.json city --new-concept unicorn", "bad_option"),
        ("--instances city.json city --task vqa", "empty_file"),
        ("--vqa answers.json questions.json city", "bad_record"),
        ("--vqa questions.json answers.json .", "ambiguous"),
        ("--normals maps maps", "bad_option"),
        ("--refcoco refs(unc).p farm.json city", "missing_id"),
        ("--refcoco refs(unc).p city.json city --refcoco-split testA", "bad_option"),
    ],
)
def test_a_refused_build_leaves_nothing(build, sources, options, code):
    before = set(sources.iterdir())
    assert build(options).codes == [code]
    assert set(sources.iterdir()) == before


def test_images_must_be_there_and_of_the_labelled_size(build, sources):
    (sources / "city" / "COCO_val_0001.png").unlink()
    write(sources, {"farm/COCO_val_0001.png": png(np.zeros((10, 15, 3)))})
    assert build("--instances farm.json farm").codes == ["wrong_size"]
    counts = build("--instances city.json city --skip-missing").json["samples"]
    assert counts["categorization"]["same_source"] == 2
    assert build("--instances city.json city --skip-missing").codes == ["output_exists"]


def test_a_map_with_two_possible_images_is_refused(build, sources):
    write(sources, {"city/COCO_val_0001.jpg": PHOTO})
    assert build("--normals maps city").codes == ["ambiguous"]


def test_labels_that_no_model_could_match_are_pointed_out(build, sources):
    assert build("--normals maps city --vqa questions.json answers.json city", "sound").codes == []
    assert build("--normals city maps", "swapped").codes == ["not_normals"]
    single = [{"question_id": i, "answers": [{"answer": "yes"}]} for i in (1, 2)]
    write(sources, {"answers.json": single})
    assert build("--vqa questions.json answers.json city").codes == ["few_answers"]


@pytest.mark.parametrize(
    ("option", "annotation", "cause"),
    [
        ("--keypoints", thing(1, 1, 1), "or choose --instances"),
        ("--keypoints", thing(1, 1, 1, keypoints=POSE, iscrowd=1), "for a crowd"),
        ("--instances", thing(1, 1, 1, segmentation=None), "the other tasks with --task"),
    ],
)
def test_a_refusal_names_its_cause(build, sources, option, annotation, cause):
    write(sources, {"odd.json": coco(["person"], annotation)})
    assert cause in build(f"{option} odd.json city").json["errors"][0]["message"]


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_twin_keeps_its_originals_orientation(build, sources, kind):
    exif, labels = Image.Exif(), coco(["dog"], thing(1, 1, 1))
    exif[274] = 6
    Image.new("RGB", (30, 20)).save(sources / "city" / f"turned.{kind}", exif=exif)
    labels["images"][0]["file_name"] = f"turned.{kind}"
    write(sources, {"city.json": labels})
    build("--instances city.json city --task cat")
    images = [Image.open(sample.image) for sample in grit.read_samples(sources / "exam")]
    assert [(image.size, image.getexif()[274]) for image in images] == [((30, 20), 6)] * 2


def test_categories_of_one_name_are_one(build, sources):
    things = thing(1, 1, 2), thing(2, 2, 2), thing(3, 2, 3)
    write(sources, {"city.json": coco(["dog", "dog", "dog"], *things)})
    build("--instances city.json city")
    for task, field in (("localization", "bboxes"), ("segmentation", "masks")):
        assert [len(one["output"][field]) for one in truth_of(sources / "exam", task)] == [1, 2]


@pytest.mark.parametrize("name", ["photo.jfif", "photo"])
def test_an_image_of_any_name_gets_a_twin(build, sources, name):
    labels = coco(["dog"], thing(1, 1, 1))
    labels["images"][0]["file_name"] = name
    write(sources, {"city.json": labels})
    Image.new("RGB", (30, 20)).save(sources / "city" / name, "JPEG")
    assert build("--instances city.json city --task cat").status == 0
    samples = grit.read_samples(sources / "exam")
    assert [Image.open(sample.image).size for sample in samples] == [(30, 20)] * 2


def test_a_16_bit_image_is_not_clipped_to_a_white_twin(build, sources):
    Image.fromarray(np.full((20, 30), 9000, np.uint16)).save(sources / "city" / "COCO_val_0001.png")
    (error,) = build("--instances city.json city").json["errors"]
    assert error["code"] == "bad_image"
    assert "--twins 0" in error["message"]
    assert build("--instances city.json city --twins 0").status == 0


def test_damaged_exif_data_does_not_stop_a_build(build, sources):
    Image.new("RGB", (30, 20)).save(sources / "city" / "COCO_val_0001.png", exif=b"Exif\0\0junk")
    assert build("--instances city.json city --task cat").status == 0


def test_impossible_names_and_text_are_refused(build, sources):
    labels = coco(["dog"], thing(1, 1, 1))
    labels["images"][0]["file_name"] = "x" * 300
    write(
        sources, {"city.json": labels, "refs.p": pickle.dumps([{"\ud800": 1, "split": "\ud800"}])}
    )
    assert build("--instances city.json city").codes == ["missing_file"]
    assert build("--refcoco refs.p city.json city").codes == ["bad_record"]


def test_real_normal_maps_pass_as_such(cli, data, tmp_path):
    real = data / "grit" / "examples" / "images"
    files = {"maps/1.png": "normal_out_1.png", "rgb/1.png": "normal_1.png"}
    write(tmp_path, {name: (real / source).read_bytes() for name, source in files.items()})
    for first, second, codes in (("maps", "rgb", []), ("rgb", "maps", ["not_normals"])):
        given = ("--normals", tmp_path / first, tmp_path / second, "--twins", 0, "--json")
        assert cli("grit", "build", tmp_path / f"{first}_first", *given).codes == codes


def test_real_coco_keypoints_reach_the_truth_unchanged(cli, data, tmp_path):
    file = data / "coco" / "keypoints" / "four_images_gt.json.gz"
    source = json.loads(gzip.decompress(file.read_bytes()))
    people = {}
    for image in source["images"]:  # the photographs are not among the data
        Image.new("L", (image["width"], image["height"])).save(tmp_path / image["file_name"])
        own = (one for one in source["annotations"] if one["image_id"] == image["id"])
        people[image["file_name"]] = [one["keypoints"] for one in own if one["num_keypoints"]]
    root = tmp_path / "exam"
    assert cli("grit", "build", root, "--keypoints", file, tmp_path, "--twins", 0).status == 0
    outputs = (record["output"] for record in truth_of(root, "keypoint"))
    assert {one["image_id"].split("/")[1]: one["points"] for one in outputs} == people
    assert score_against_itself(root)["overall.mean"] == 100


def test_real_coco_images_make_an_exam_with_pycocotools_boxes_and_areas(cli, data, tmp_path):
    folder, root = data / "coco" / "val2017_50", tmp_path / "exam"
    given = ("--instances", folder / "instances.json.gz", folder / "images", "--twins", 2)
    assert cli("grit", "build", root, *given).status == 0
    metrics = score_against_itself(root)
    for task in ("cat", "loc", "seg"):
        assert metrics[f"acc.any.agg.{task}.mean"] == pytest.approx(100, abs=0.01)

    source = COCO()
    source.dataset = json.loads(gzip.decompress((folder / "instances.json.gz").read_bytes()))
    source.createIndex()
    images = {f"val2017_50/{one['file_name']}": key for key, one in source.imgs.items()}

    def annotations(record):
        category = source.getCatIds([record["input"]["task_query"]])
        return source.loadAnns(source.getAnnIds(images[record["input"]["image_id"]], category))

    for record in truth_of(root, "localization"):
        boxes = [[x, y, x + w, y + h] for x, y, w, h in (a["bbox"] for a in annotations(record))]
        assert record["output"]["bboxes"] == boxes
    segmented = truth_of(root, "segmentation")
    for record in segmented:
        areas = [coco_mask.area(source.annToRLE(one)) for one in annotations(record)]
        assert [coco_mask.area(mask) for mask in record["output"]["masks"]] == areas
    pairs = [
        {(a["image_id"], a["category_id"]) for a in source.anns.values() if a["iscrowd"] == c}
        for c in (0, 1)
    ]
    assert len(segmented) == len(pairs[0] - pairs[1]) > 100


@pytest.mark.parametrize("kind", CORRUPTIONS)
def test_a_distortion_grows_with_its_strength(kind):
    rows, columns = np.indices((120, 160))
    waves = [110 + 70 * np.sin(rows / (5 + shift) + columns / 4 + shift) for shift in range(3)]
    pixels = np.stack(waves, axis=-1).astype(np.uint8)
    twins = [np.asarray(corrupt(Image.fromarray(pixels), kind, s, 0), float) for s in STRENGTHS]
    changes = [np.abs(twin - pixels).mean() for twin in twins]
    assert changes[0] > 0 and changes == sorted(set(changes))


@pytest.mark.parametrize("kind", [k for k, one in CORRUPTIONS.items() if one.family != "noise"])
def test_a_distortion_moves_nothing(kind):
    pixels = np.full((240, 320, 3), 40, np.uint8)
    pixels[64:128, 192:256] = 200
    twin = np.asarray(corrupt(Image.fromarray(pixels), kind, 3, 0).convert("L"), float)
    bright = np.argwhere(twin > (twin[96, 224] + twin[96, 170]) / 2)
    assert bright.mean(axis=0) == pytest.approx([95.5, 223.5], abs=1.5)


def test_concepts_are_found_by_their_longest_name():
    vocabulary = {"dog", "hot dog", "bus", "skis", "car"}
    assert find_lemmas("Two hot-dogs, a dog's skis, buses; who cares?", vocabulary) == [
        *("hot dog", "dog", "skis", "bus")
    ]


def test_every_coco_class_has_a_known_group():
    table = lemma_groups(None)
    assert all(set(table[name]) <= set(GROUPS) for name in COCO_NAMES)
