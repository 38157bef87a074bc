"""The writer, `pack`, `show`, and batches from a training loop."""

import json
import pickle

import numpy as np
import pytest
from PIL import Image

import snellen
from snellen import InputError, grit
from snellen.benchmarks.grit import Grit
from snellen.benchmarks.grit.options import GritOptions
from snellen.benchmarks.grit.tasks import TASKS
from snellen.core.source import Source
from snellen.metrics import rle
from tests.benchmarks.grit.records import BOX, GRIT, guess, members, public, sample, write

CASE = GRIT / "all_tasks"


class Tensor:
    """As much of a torch tensor as Snellen touches."""

    def __init__(self, values):
        self.values = np.array(values)
        self.shape, self.dtype = self.values.shape, self.values.dtype

    def detach(self):
        return self

    cpu = detach

    def numpy(self):
        return self.values

    def __len__(self):
        return len(self.values)

    def __iter__(self):
        return map(Tensor, self.values)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("entry"), members(CASE / "ablation.zip")) / "ablation"


@pytest.fixture(scope="module")
def outputs(folder):
    """The golden submission as a model gives it: task, id, array and confidence."""

    def array(task, value):
        if task == "normal":
            return Tensor(Image.open(folder / "normals" / value))
        if task == "segmentation":
            return [Tensor(rle.to_array(mask["counts"], *mask["size"])) for mask in value]
        if task == "keypoint":
            return Tensor(np.reshape(value, (-1, 17, 3)))
        return value if isinstance(value, str) else Tensor(value)

    return [
        (name, record["example_id"], array(name, record[task.field]), record["confidence"])
        for name, task in TASKS.items()
        for record in json.loads((folder / f"{name}.json").read_text())
    ]


def test_arrays_make_a_zip_that_checks_and_scores_alike(outputs, all_tasks, tmp_path):
    path = tmp_path / "ablation.zip"
    with grit.SubmissionWriter(path, params_in_millions=all_tasks.metrics["params"]) as writer:
        for output in outputs:
            writer.add(*output)
    assert snellen.check("grit", CASE, path) == ()
    assert snellen.score("grit", CASE, path).metrics == all_tasks.metrics


def test_a_bad_prediction_is_refused_alone_and_an_error_keeps_the_old_file(tmp_path):
    path = tmp_path / "test.zip"
    with grit.SubmissionWriter(path, params_in_millions=1) as writer:
        writer.add("vqa", "a", "yes", 1)
        for bad in (("vqa", "a", "no", 1), ("vqa", "b", "no", 50), ("vqq", "b", "no", 1)):
            with pytest.raises(InputError):
                writer.add(*bad)
    before = path.read_bytes()
    assert json.loads(members(path)["test/vqa.json"]) == [guess("a", 1, words="yes")]
    with pytest.raises(InputError), grit.SubmissionWriter(path, params_in_millions=1) as writer:
        writer.add("loc", "a", BOX, 1)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_shards_merged_in_any_order_with_padding_equal_the_whole(outputs, all_tasks):
    first, second = (snellen.Evaluator("grit", CASE) for _ in range(2))
    for evaluator, shard in ((first, outputs[::2]), (second, outputs[1::2] + outputs[:40])):
        for task, key, answer, confidence in shard:
            evaluator.update(
                {task: [guess(key, Tensor(confidence), **{TASKS[task].field: answer})]}
            )
    expected = {name: value for name, value in all_tasks.metrics.items() if name != "params"}
    for one, other in ((first, second), (second, first)):
        result = pickle.loads(pickle.dumps(one)).merge(other).result()
        assert (result.metrics, result.warnings) == (expected, all_tasks.warnings)


def test_a_batch_may_be_columns_and_is_copied():
    boxes = Tensor([[BOX], [BOX]])
    columns = {"example_id": ["a", "b"], "confidence": Tensor([0.25, 1]), "bboxes": boxes}
    records = dict(Grit().split_batch({"refexp": columns}, None, GritOptions()))
    boxes.values[:] = 0
    assert records["refexp/a"]["confidence"] == 0.25
    assert records["refexp/b"]["bboxes"].tolist() == [BOX]
    with pytest.raises(InputError, match="one length"):
        Grit().split_batch({"refexp": columns | {"example_id": ["a"]}}, None, GritOptions())


@pytest.mark.parametrize(
    ("shape", "turned"),
    [
        ((5, 6, 8), False),
        ((5, 12, 16), False),
        ((5, 7, 7), False),
        ((5, 8, 6), True),
        ((6, 8, 5), True),
    ],
)
def test_masks_with_their_axes_in_another_order_are_named(shape, turned):
    true = [{"counts": [0, 48], "size": [6, 8]}]
    truth = {"segmentation": [sample(key, masks=true) for key in "ab"]}
    guesses = [guess("a", masks=true), guess("b", masks=np.ones(shape, bool))]
    result = snellen.score("grit", truth, {"segmentation": guesses})
    said = {notice.code: notice.message for notice in result.warnings}
    assert ("1 sample (b)" in said.get("turned_masks", "")) == turned


def test_pack_zips_a_folder_without_changing_its_score(cli, folder, all_tasks, tmp_path):
    assert cli("grit", "pack", folder, "-o", tmp_path / "mine.zip", "--samples", CASE).status == 0
    assert snellen.score("grit", CASE, tmp_path / "mine.zip").metrics == all_tasks.metrics
    upload = Grit().to_upload([Source.of(folder, "")], GritOptions())
    assert upload[0] == "ablation.zip" and snellen.check("grit", CASE, upload[1]) == ()


def test_pack_writes_the_one_form_that_the_official_scorer_reads(cli, tmp_path):
    record = guess(7, "0.5", masks=[{"counts": [2, 1, 1, 2, 1, 1], "shape": [2, 4]}], note="x")
    files = {"run_segmentation.jsonl": record, "localization.json": [guess("a", bboxes=None)]}
    write(tmp_path, files)
    out = tmp_path / "test.zip"
    assert cli("grit", "pack", *(tmp_path / n for n in files), "-o", out, "--params", 9).status == 0
    assert {name: json.loads(content) for name, content in members(out).items()} == {
        "test/params.json": {"params_in_millions": 9},
        "test/localization.json": [guess("a", bboxes=[])],
        "test/segmentation.json": [guess("7", masks=[{"counts": "21110O", "size": [2, 4]}])],
    }


def test_pack_writes_nothing_that_would_be_refused(cli, tmp_path):
    write(tmp_path, {"vqa.json": [guess("a", words="yes")], "samples/test/vqa.json": public(*"ab")})
    pack = ("grit", "pack", tmp_path / "vqa.json", "--json", "-o")
    assert cli(*pack, tmp_path / "test.zip").codes == ["missing_params"]
    assert cli(*pack, tmp_path / "mine.zip", "--params", 1).codes == ["bad_option"]
    assert cli(*pack, tmp_path / "x.zip", "--params", 1, "--samples", tmp_path).codes == [
        "missing_id"
    ]
    assert not list(tmp_path.glob("*.zip"))


def colours(path):
    with Image.open(path) as image:
        return image.width, {colour for _, colour in image.getcolors(1 << 24)}


def test_show_draws_every_task(cli, demo, tmp_path):
    arguments = (demo.truth, *demo.models["improved"], "-o", tmp_path, "--limit", 1, "--json")
    files = {
        k.partition("/")[0]: p for k, p in cli("grit", "show", *arguments).json["files"].items()
    }
    assert list(files) == list(TASKS)
    assert (0, 0, 200) in colours(files["categorization"])[1]
    width, drawn = colours(files["localization"])
    assert width > 3 * 320 and {(0, 200, 0), (200, 0, 200)} <= drawn


def test_show_needs_no_labels_and_takes_ids(cli, demo, tmp_path):
    key = next(grit.read_samples(demo.public, "refexp")).example_id
    show = ("grit", "show", demo.public, "-o", tmp_path, "--json", "--id")
    (path,) = cli(*show, key).json["files"].values()
    width, drawn = colours(path)
    assert width < 2 * 320 and (0, 200, 0) not in drawn
    assert cli(*show, "nobody").codes == ["unknown_id"]
