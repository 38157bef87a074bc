"""A benchmark that the report has never heard of, with values that a reader can work out."""

import numpy as np
from PIL import Image

from snellen.api.pipeline import evaluate
from snellen.core.benchmark import Benchmark
from snellen.core.context import Context
from snellen.core.evidence import Evidence, Summary, defined
from snellen.core.signature import Setup
from snellen.core.source import Source
from snellen.core.views import (
    Bars,
    Column,
    Curves,
    Diagnosis,
    Example,
    Gallery,
    Picture,
    Shape,
    Table,
)

MARKUP = "</script><img src=x onerror=\"document.title='hit'\"> & {{ 1 }} '<!--"
CLASSES = ["cat", "dog", MARKUP, *(f"kind {number}" for number in range(27))]
SIZE = (200, 100)
SHAPES = [
    Shape("truth", MARKUP, (20, 20, 100, 60), mask={"size": [2, 4], "counts": [5, 1, 1, 1]}),
    Shape("prediction", "cat 0.9", (0.5, 0.5, 0.75, 1.0), (0, 0, 0.25, 0.5), normalised=True),
    Shape("input", keypoints=[20, 10, 2, 60, 50, 2] + [0, 0, 0] * 15),
]


class Spotting(Benchmark):
    """The truth is a name and the predictions are scores. Sample n has class n mod 30."""

    name, title, sample_noun = "spotting", "Spotting", "image"

    def read_truth(self, source, options, context):
        return source.value["name"]

    def read_predictions(self, sources, truth, options, context):
        return np.array(sources[0].value, float)

    def match(self, truth, predictions, options, context):
        place = np.arange(len(predictions))
        samples = {"id": place.astype(str), "position": place, "score": predictions}
        return Evidence(Setup(self.name, "plain", {}, truth), samples)

    def summariser(self, evidence, wanted=None):
        scores = evidence.samples["score"]
        return lambda weights: Summary({"accuracy": defined(np.average(scores, weights=weights))})

    def headline(self, evidence):
        return ["accuracy"]

    def groups(self, evidence):
        return {"light": np.where(evidence.samples["position"] % 2, "night", "day")}

    def confidences(self, evidence):
        return np.full(len(evidence), 0.9), evidence.samples["score"]

    def describe(self, card, options):
        scores = card.evidence.samples["score"]
        sizes = [None, *range(900, 900 + 29 * 10, 10)]
        rows = [[name, sizes[at], float(scores[at::30].mean())] for at, name in enumerate(CLASSES)]
        columns = [Column("Class"), Column("Size"), Column("Accuracy")]
        return [Table("Per class", columns, rows, MARKUP, long=True)]

    def diagnose(self, evidence, options):
        missed = float(1 - evidence.samples["score"].mean())
        lines = {name: ([0, 1], [1, at / 30]) for at, name in enumerate(CLASSES)}
        first = [[evidence.ids[evidence.samples["score"].argmin()]]]
        blocks = [
            Bars("Gains", {"missed": missed, "other": 0.0}),
            Curves("Precision and recall", "Recall", "Precision", lines),
            Table("First miss", [Column("Image")], first),
        ]
        return Diagnosis({}, blocks)

    def galleries(self, evidence, limit):
        missed = evidence.samples["position"][evidence.samples["score"] < 1]
        named = [("worst", "Worst images", missed), ("error", "missed", missed)]
        named += [("class", name, missed[missed % 30 == at]) for at, name in enumerate(CLASSES)]
        for kind, name, numbers in named:
            yield Gallery(kind, name, len(numbers), list(map(_example, numbers[:limit])))


def _example(number):
    return Example(str(number), {"answer": MARKUP}, [Picture(f"{number}.png", SHAPES, MARKUP)])


def spot(name, right, of=60, truth="one", detailed=True):
    """A result that gets the first `right` images right."""
    rules = Spotting()
    scores = Source.of(np.arange(of) < right, "predictions")
    labels = Source.of({"name": truth}, "truth")
    return evaluate(rules, labels, [scores], rules.options(), Context(detailed), name)


def write_images(folder, count=60, size=SIZE):
    """Noise, which no encoder can shrink."""
    folder.mkdir()
    for number in range(count):
        pixels = np.random.default_rng(number).integers(0, 256, (*size[::-1], 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.png", compress_level=0)
    return folder
