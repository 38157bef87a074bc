"""Where the points between `overall` and 100 went, and the samples that lost them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.grit import aggregate
from snellen.benchmarks.grit.overlays import overlay
from snellen.benchmarks.grit.rules import LOSSES
from snellen.benchmarks.grit.tasks import GROUPS, TASKS
from snellen.core.evidence import Evidence, Metrics, rows_of
from snellen.core.views import Bars, Block, Cell, Column, Diagnosis, Example, Gallery, Role, Table

_NOT_SUBMITTED = "not_submitted"
_SUM = "These and the overall score sum to 100."
_LEGEND = (
    "missed: a true instance has no prediction. extra: a prediction has no true instance. "
    "imprecise: a loose box, mask or pose, a minority answer, or a normal within 30°. "
    "wrong: another class, answer, object or direction. "
    "spelling: the right class, written otherwise."
)
_SLIGHT = 1e-3  # an exact answer loses less than this to the guard in IoU


def diagnose(evidence: Evidence) -> Diagnosis:
    """Split ``100 - overall`` among kinds of error, and likewise each task's own loss."""
    samples, shares = evidence.samples, aggregate.overall_shares(evidence)
    losses = {kind: samples[f"lost_{kind}"].astype(np.float64) for kind in LOSSES}
    costs = {kind: 100 * float(shares @ lost) for kind, lost in losses.items()}
    costs[_NOT_SUBMITTED] = 100 * float(shares @ np.isnan(samples["score"]))
    metrics: Metrics = {f"lost.{kind}.all": round(cost, 4) for kind, cost in costs.items()}
    rows: list[list[Cell]] = []
    for name, task in TASKS.items():
        own = shares * (samples["task"] == name)
        if own.any() and name not in evidence.constants["missing_tasks"]:
            points = {kind: 100 * float(own @ lost / own.sum()) for kind, lost in losses.items()}
            metrics |= {f"lost.{kind}.{task.key}": round(lost, 4) for kind, lost in points.items()}
            rows.append([name, 100 - sum(points.values()), *(p or None for p in points.values())])
    ranked = {kind: costs[kind] for kind in sorted(costs, key=lambda k: -costs[k]) if costs[kind]}
    columns = [Column("Task"), Column("Accuracy"), *map(Column, LOSSES)]
    blocks: list[Block] = [
        Bars("Overall score lost to each kind of error", ranked, "points", note=_SUM),
        Table("Points lost in each task", columns, rows, _LEGEND),
        *_distortions(evidence),
    ]
    return Diagnosis(metrics, blocks, lambda: sample_rows(evidence))


def _distortions(evidence: Evidence) -> Iterator[Block]:
    """What each kind of distortion costs. Only a built truth says which kind a twin got."""
    originals, twins = aggregate.twin_rows(evidence.samples)
    before, after = (100 * evidence.samples["score"][rows] for rows in (originals, twins))
    kinds = np.where(np.isnan(after), "", evidence.samples["distortion"][twins])
    chosen = {kind: kinds == kind for kind in sorted(set(kinds.tolist()) - {""})}
    means = {kind: (float(before[c].mean()), float(after[c].mean())) for kind, c in chosen.items()}
    drops = {kind: clean - distorted for kind, (clean, distorted) in means.items()}
    ranked = {kind: drops[kind] for kind in sorted(drops, key=lambda kind: -drops[kind])}
    if ranked:
        rows: list[list[Cell]] = [[k, int(chosen[k].sum()), *means[k], drops[k]] for k in ranked]
        titles = ("Distortion", "Pairs", "Undistorted", "Distorted", "Drop")
        yield Bars("Accuracy lost to each distortion", ranked, "points", note="Over all tasks.")
        yield Table("Accuracy by distortion", list(map(Column, titles)), rows, long=True)


def sample_rows(evidence: Evidence) -> Iterator[Mapping[str, Any]]:
    """A row for each sample of a submitted task."""
    names = ["id", "task", "score", "confidence", "source"]
    names += ["new_source", "new_concept", "distorted", "unstable"]
    scored = ~np.isnan(evidence.samples["score"])
    rows = rows_of({name: evidence.samples[name][scored].tolist() for name in names})
    for row, error in zip(rows, _main_errors(evidence)[scored].tolist(), strict=True):
        yield row | {"example_id": row["id"].partition("/")[2], "error": error or None}


def _main_errors(evidence: Evidence) -> NDArray[np.str_]:
    """The kind of error that cost each sample most, or "" if it lost next to nothing."""
    slight = np.full(len(evidence), _SLIGHT)
    losses = np.stack([slight, *(evidence.samples[f"lost_{kind}"] for kind in LOSSES)])
    return np.asarray(np.array(["", *LOSSES])[losses.argmax(axis=0)])


def galleries(evidence: Evidence, limit: int) -> Iterator[Gallery]:
    """The worst samples: of all, and by task, concept group, distortion and kind of error."""
    samples, errors = evidence.samples, _main_errors(evidence)
    # Among equal scores, a confident mistake is the more telling.
    order = np.lexsort((-samples["confidence"], samples["score"]))
    order = order[errors[order] != ""]

    def gallery(
        kind: Literal["worst", "class", "error"], name: str, chosen: NDArray[np.bool_]
    ) -> Iterator[Gallery]:
        rows = order[chosen[order]]
        if len(rows):
            examples = [_example(evidence, row, str(errors[row])) for row in rows[:limit].tolist()]
            yield Gallery(kind, name, len(rows), examples)

    yield from gallery("worst", "Worst samples", errors != "")
    for task in TASKS:
        yield from gallery("class", task, samples["task"] == task)
    for bit, group in enumerate(GROUPS):
        yield from gallery("class", group, samples["groups"] >> bit & 1 == 1)
    for kind in sorted(set(samples["distortion"].tolist()) - {""}):
        yield from gallery("class", kind, samples["distortion"] == kind)
    for error in LOSSES:
        yield from gallery("error", error, errors == error)


def _example(evidence: Evidence, row: int, error: str) -> Example:
    sample = {name: column[row] for name, column in evidence.samples.items()}
    box, true, predicted = (json.loads(sample[name]) for name in ("box", "truth", "prediction"))
    layers: dict[Role, Any] = {"truth": true, "prediction": predicted}
    picture, facts = overlay(TASKS[sample["task"]], sample["image"], sample["query"], box, layers)
    outcome = f"{sample['score']:.2f} at confidence {sample['confidence']:.2f} ({error})"
    return Example(sample["id"], facts | {"score": outcome}, [picture] if picture.image else [])
