"""Where the points between `overall` and 100 went, and the samples that lost them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.grit import aggregate
from snellen.benchmarks.grit.overlays import overlay
from snellen.benchmarks.grit.rules import LOSSES
from snellen.benchmarks.grit.tasks import GROUPS, TASKS
from snellen.core.evidence import Columns, Evidence, Metrics, rows_of
from snellen.core.inspection import Inspection, MarkType
from snellen.core.views import Bars, Block, Cell, Column, Diagnosis, Example, Picture, Role, Table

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


def inspection(evidence: Evidence) -> Inspection:
    """A mark for each sample of a submitted task: its main kind of error. A task is a class."""
    samples, rows = evidence.samples, np.flatnonzero(~np.isnan(evidence.samples["score"]))
    types = [MarkType("right", "hit")]
    types += [MarkType(kind, "miss" if kind == "missed" else "false") for kind in LOSSES]
    kinds = (_main_errors(evidence)[rows, None] == ["", *LOSSES]).argmax(axis=1)
    tasks, label = np.unique(samples["task"], return_inverse=True)
    groups = {name: samples["groups"] >> bit & 1 == 1 for bit, name in enumerate(GROUPS)}
    distortions = sorted(set(samples["distortion"].tolist()) - {""})
    return Inspection(
        types,
        tasks.tolist(),
        {"sample": rows, "type": kinds, "label": label[rows]},
        partial(_example, samples),
        badness=np.nan_to_num(samples["confidence"]),  # a confident mistake is the more telling
        slices={
            "concept group": {name: members for name, members in groups.items() if members.any()},
            "distortion": {kind: samples["distortion"] == kind for kind in distortions},
        },
    )


def _example(samples: Columns, row: int) -> Example:
    task, image, query = TASKS[samples["task"][row]], samples["image"][row], samples["query"][row]
    box, true, predicted = (json.loads(samples[n][row]) for n in ("box", "truth", "prediction"))
    layers: dict[Role, Any] = {} if true is None else {"truth": true, "prediction": predicted}
    picture, facts = overlay(task, image, query, box, layers)
    pictures = [picture] if image else []
    if task.name == "normal" and layers:  # older results kept no preview of the maps
        pictures = [replace(one, caption="image") for one in pictures]
        pictures += [
            Picture("", (), role, tuple(one["size"]), predicted=True, data=one["jpeg"])
            for role, one in layers.items()
        ]
    if not np.isnan(confidence := samples["confidence"][row]):
        facts["confidence"] = f"{confidence:.2f}"
    return Example(samples["id"][row], facts, pictures)
