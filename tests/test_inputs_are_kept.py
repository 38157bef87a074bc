"""No command and no public function replaces a file that it reads."""

import json

import pytest
from PIL import Image

import snellen
from snellen.api.registry import find_benchmark
from snellen.api.run_detector import run_detector
from snellen.core.context import Context
from snellen.core.source import Source
from snellen.core.workers import Workers
from snellen.demo.trials import run_trial
from snellen.formats.atomic import check_output, write_bytes
from snellen.formats.files import read_bytes
from snellen.formats.guard import guarded, unguarded, will_read
from tests.formats.refusals import refused
from tests.runners.detection.models import write_image
from tests.runners.detection.onnx_models import write_boxes_model


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    made = {}

    def of(name):
        if name not in made:
            made[name] = run_trial(find_benchmark(name), tmp_path_factory.mktemp(name) / "demo", 0)
        return made[name]

    return of


def inputs(trial):
    return [trial.files.truth, *next(iter(trial.files.models.values()))]


def assert_kept(cli, victim, *arguments):
    before = victim.read_bytes()
    outcome = cli(*arguments, victim, "--json")
    assert (outcome.status, outcome.codes) == (2, ["output_is_input"]), victim
    assert victim.read_bytes() == before


@pytest.mark.parametrize("name", ["coco", "vcoco", "grit", "benchlmm", "cirr"])
@pytest.mark.parametrize("flag", ["-o", "--samples"])
def test_no_file_inside_a_folder_input_is_replaced(cli, trial, name, flag):
    given = inputs(trial(name))
    files = [
        file for path in given for file in ([path] if path.is_file() else path.rglob("*.json*"))
    ]
    victims = [one for one in files if "public" not in one.parts]  # scoring skips GRIT's copies
    assert len(victims) >= 2
    for victim in victims[:2] + victims[-2:]:
        assert_kept(cli, victim, "score", name, *given, flag)


def test_a_refusal_comes_before_any_other_output_is_written(cli, trial, tmp_path):
    questions, answers = inputs(trial("benchlmm"))
    victim = next(answers.glob("*.jsonl"))
    assert_kept(
        cli, victim, "score", "benchlmm", questions, answers, "-o", tmp_path / "r", "--samples"
    )
    assert not list(tmp_path.iterdir())


def test_a_report_replaces_no_image_even_one_that_it_would_not_show(cli, trial):
    coco = trial("coco")
    unused = coco.files.images / "holiday.JPG"
    unused.write_bytes(b"a photo")
    for victim in (unused, min(coco.files.images.iterdir())):
        assert_kept(cli, victim, "report", coco.saved[0], "--images", coco.files.images, "-o")


def test_outputs_may_lie_in_an_input_folder_and_be_made_again(cli, trial):
    questions, answers = inputs(trial("benchlmm"))
    outputs = ["-o", answers / "saved.result", "--original-files", answers]
    for _ in range(2):
        assert cli("score", "benchlmm", questions, answers, *outputs).status == 0
    for path in [*answers.glob("*_evaluate.json"), answers / "average_score.json", outputs[1]]:
        path.unlink()


def test_a_result_is_not_saved_or_reported_over_what_it_was_scored_from(trial):
    truth, predictions = inputs(trial("coco"))
    for result in (
        snellen.score("coco", truth, predictions).with_intervals(resamples=100),
        snellen.diagnose("coco", truth, predictions),
    ):
        assert refused(result.save, predictions).startswith("output_is_input")
        assert refused(snellen.report, result, truth).startswith("output_is_input")


def test_an_evaluators_result_is_not_saved_over_its_truth(trial):
    truth, predictions = inputs(trial("coco"))
    evaluator = snellen.Evaluator("coco", truth)
    evaluator.update(json.loads(predictions.read_text()))
    assert refused(evaluator.result().save, truth).startswith("output_is_input")


def test_a_run_replaces_no_image_but_may_replace_its_own_earlier_output(cli, tmp_path):
    model, folder = write_boxes_model(tmp_path / "model.onnx"), tmp_path / "images"
    folder.mkdir()
    Image.new("RGB", (64, 48)).save(image := folder / "1.jpg")
    for command in ("detector", "tflite"):
        assert_kept(cli, image, "run", command, model, folder, "-o")
    for victim in (image, model):
        assert refused(snellen.run, model, folder, output=victim).startswith("output_is_input")
    for score in (0.5, 0.75):
        write_boxes_model(model, scores=(score, 0.5))
        assert not run_detector(model, folder, folder / "found.json", Context(), reuse=True).reused


def test_a_later_call_may_replace_what_an_earlier_one_read(trial):
    path = trial("coco").saved[0]
    snellen.load(path).with_intervals(resamples=100).save(path)
    assert snellen.load(path).intervals


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.json").write_bytes(b"old")
    return tmp_path / "a.json"


def test_a_read_on_a_thread_and_under_another_name_counts(file):
    (link := file.with_name("link")).symlink_to(file)
    with guarded():
        list(Workers().map(read_bytes, [Source.of(link, "")]))
        assert refused(write_bytes, file, b"new").startswith("output_is_input")


def test_a_planned_output_is_refused_as_soon_as_it_is_opened_or_named(file):
    with guarded():
        check_output(file)
        assert refused(read_bytes, Source.of(file, "")).startswith("output_is_input")
    with guarded():
        check_output(file)
        will_read(file.parent)
        assert refused(will_read, file.parent, every_file=True).startswith("output_is_input")


def test_a_job_may_rewrite_its_own_files_and_its_caches(file):
    with guarded():
        with unguarded():
            read_bytes(Source.of(file, ""))
        for content in (b"new", b"newer"):
            write_bytes(file, content)
            will_read(file)
            assert read_bytes(Source.of(file, "")) == content


@pytest.fixture
def data_set(tmp_path, monkeypatch):
    """A YOLO data set of two splits, with a model and its predictions."""
    monkeypatch.chdir(tmp_path)
    for split in ("train", "val"):
        write_image(tmp_path / f"set/images/{split}/1.jpg")
        (tmp_path / f"set/labels/{split}").mkdir(parents=True)
        (tmp_path / f"set/labels/{split}/1.txt").write_text("0 0.25 0.25 0.5 0.5\n")
    (tmp_path / "set/data.yaml").write_text("train: images/train\nval: images/val\nnames: [cat]")
    (tmp_path / "set/images/val/_annotations.coco.json").write_text('{"images": []}')
    (tmp_path / "rules.toml").write_text('[[rule]]\nmetric = "AP"\nmax_drop = 0.01')
    snellen.run(write_boxes_model(tmp_path / "m.onnx"), "set/data.yaml", output="found.json")
    return tmp_path / "set"


def writers(truth):
    """Commands that end in the flag of an output."""
    pair = ["found.json", "found.json", "--truth", truth, "--resamples", 50]
    return [
        ["score", "coco", truth, "found.json", "-o"],
        ["score", "coco", truth, "found.json", "--samples"],
        ["diagnose", "coco", truth, "found.json", "--csv"],
        ["run", "detector", "m.onnx", truth, "-o"],
        *(["compare", *pair, "--format", one, "-o"] for one in ("csv", "markdown", "latex")),
        ["gate", *pair, "--rules", "rules.toml", "--junit"],
        ["signoff", *pair, "--markdown"],
        ["signoff", *pair, "-o"],
    ]


@pytest.mark.parametrize("truth", ["set", "set/data.yaml"])
def test_the_labels_of_another_split_are_not_replaced(cli, data_set, truth):
    for words in writers(truth):
        assert_kept(cli, data_set / "labels/train/1.txt", *words)


def test_labels_beside_the_images_are_not_replaced_by_a_run(cli, data_set):
    folder = data_set / "images/val"
    assert_kept(cli, folder / "_annotations.coco.json", "run", "detector", "m.onnx", folder, "-o")
    assert_kept(cli, data_set / "labels/val/1.txt", "run", "detector", "m.onnx", folder, "-o")


def test_each_output_in_a_data_set_may_be_made_again(cli, data_set):
    for number, words in enumerate(writers(data_set)):
        first, again = (cli(*words, data_set / f"output{number}") for _ in range(2))
        assert first.status == again.status != 2, again.err
