"""Two benchmarks without files, and seeded test sets for them whose true values are known.

Each function draws one test set and gives the results of two equally good models on it. The
models share the samples' difficulty, as real ones do.
"""

from __future__ import annotations

import numpy as np

from snellen.api.pipeline import summarise
from snellen.core.benchmark import Benchmark
from snellen.core.context import Context
from snellen.core.evidence import Evidence, Summary
from snellen.core.signature import Setup
from snellen.engines.ranked.summary import Mean, RankedSummariser
from snellen.engines.ranked.tracks import Ranking, Tally, Track
from snellen.metrics.average_precision import (
    Grid,
)

GRID = Grid(np.linspace(0, 1, 101))


class Fileless(Benchmark):
    def read_truth(self, *arguments):
        raise NotImplementedError

    read_predictions = match = read_truth

    def result(self, samples, tables=None, *, name="model", constants=None):
        """Summarise evidence that is given as columns."""
        count = len(next(iter(samples.values())))
        keys = {"id": np.arange(count).astype(str), "position": np.arange(count)}
        columns = keys | {title: np.asarray(column) for title, column in samples.items()}
        setup = Setup(self.name, "default", {}, "simulated")
        evidence = Evidence(setup, columns, tables or {}, constants or {})
        return summarise(self, evidence, name, Context())


class Quiz(Fileless):
    """`accuracy` is the mean of the defined scores, and `error` is the rest."""

    name = title = "quiz"

    def headline(self, evidence):
        return ["accuracy"]

    def lower_is_better(self, metric):
        return metric == "error"

    def groups(self, evidence):
        return {"topic": evidence.samples["topic"]} if "topic" in evidence.samples else {}

    def confidences(self, evidence):
        samples = evidence.samples
        return (samples["confidence"], samples["score"]) if "confidence" in samples else None

    def summariser(self, evidence, wanted=None):
        scores = evidence.samples["score"].astype(float)
        known, earned = ~np.isnan(scores), np.nan_to_num(scores)

        def summary(weights):
            total = weights @ known
            mean = float(weights @ earned / total) if total else None
            return Summary({"accuracy": mean, "error": None if mean is None else 1 - mean})

        return summary


class Detection(Fileless):
    """`mAP` on COCO's 101 recall levels, over the classes that have a true object."""

    name = title = "detection"
    sample_noun = "image"

    def headline(self, evidence):
        return ["mAP"]

    def metric_kind(self, evidence, metric):
        return "ranked"

    def class_sizes(self, evidence):
        truths = evidence.tables["truths"]
        labels, _ = np.unique([truths["label"], truths["sample"]], axis=1)
        return {f"class {label}": int(size) for label, size in enumerate(np.bincount(labels))}

    def summariser(self, evidence, wanted=None):
        truths, found = evidence.tables["truths"], evidence.tables["detections"]
        count = evidence.constants["classes"]
        names = [f"class {label}" for label in range(count)]
        counted = np.ones(len(found["hit"]), np.bool_)
        track = Track(Ranking(found, count), Tally(truths, count), GRID, found["hit"], counted)
        return RankedSummariser({"mAP": Mean(track)}, wanted, track, names)


def quiz(generator, size, accuracy, *, cluster=1, graded=False):
    """Questions in clusters of one difficulty; right or wrong, or `graded` from 0 to 1."""
    clusters = np.arange(size) // cluster
    chance = generator.beta(2 * accuracy, 2 * (1 - accuracy), clusters[-1] + 1)[clusters]
    luck = generator.random((2, size))
    scores = np.clip(chance + (2 * luck - 1) * np.minimum(chance, 1 - chance), 0, 1)
    scores = scores if graded else (luck < chance).astype(float)
    return [Quiz().result({"score": one, "cluster": clusters}) for one in scores]


def detection(generator, size, classes, *, tail=0.0, gain=0.0):
    """About three objects an image. The share of the class of rank r falls as r to the -`tail`.

    The second model's skill is higher by `gain`.
    """
    shares = np.arange(1.0, classes + 1) ** -tail
    shares /= shares.sum()
    owner = np.repeat(np.arange(size, dtype=np.int32), generator.poisson(3, size))
    label = generator.choice(classes, len(owner), p=shares)
    ease = 0.6 * generator.normal(size=size)[owner] + 0.6 * generator.normal(size=len(owner))
    ease += 0.6 * np.cos(label)

    def model(skill):
        strength = skill + ease + 0.6 * generator.normal(size=len(owner))
        hit = strength > 0
        stray = np.repeat(np.arange(size, dtype=np.int32), generator.poisson(4, size))
        stray_label = generator.choice(classes, len(stray), p=shares)
        found = {
            "sample": np.r_[owner[hit], stray],
            "label": np.r_[label[hit], stray_label],
            "score": np.r_[strength[hit], generator.normal(size=len(stray))],
            "hit": np.arange(hit.sum() + len(stray)) < hit.sum(),
        }
        order = np.argsort(found["sample"], kind="stable")
        tables = {
            "truths": {"sample": owner, "label": label},
            "detections": {title: column[order] for title, column in found.items()},
        }
        samples = {"position": np.arange(size)}
        return Detection().result(samples, tables, constants={"classes": classes})

    return [model(0.8), model(0.8 + gain)]


def seeded(generator, size, runs, noise, *, gain=0.0):
    """Two methods' runs on one quiz. Each seed moves a run's accuracy by about its `noise`.

    `runs` and `noise` have a value for each method. Apart from `gain`, the methods are equally
    good, though each has questions that suit it.
    """
    shared, results = generator.normal(size=size), []
    for name, count, spread, lead in zip(("base", "new"), runs, noise, (0, gain), strict=True):
        suited = 0.85 * shared + 0.35 * generator.normal(size=size)
        for _ in range(count):
            shift = (lead + spread * generator.normal()) * np.sqrt(2 * np.pi)
            right = suited + 0.39 * generator.normal(size=size) + shift > 0
            results.append(Quiz().result({"score": right.astype(float)}, name=name))
    return results
