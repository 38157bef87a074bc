"""Do intervals cover the true value, and how often are equally good models called different?

    python perf/bench_coverage.py [TRIALS] [--methods | --subsets]

Every trial draws a fresh synthetic test set and two equally good models; see `simulated.py`. The
true mAP is that of 300,000 images. A case is within its limits if intervals cover 92 to 98% of the
time and at most 7% of the pairs are called different. Where Snellen warns, 90% coverage will do.

With ``--methods`` it shows, for the two hardest cases, what other intervals for AP would cover.
With ``--subsets`` it checks AP's estimated bias on data that the estimate was not fitted to.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from bench_hoi import inputs
from measure import Row, data, workload
from simulated import detection, quiz

import snellen
from snellen.analysis.compare import compare
from snellen.analysis.inference import interval, optimism
from snellen.analysis.resampling import Bootstrap, Design, Series, resample
from snellen.core.workers import Workers, cores

TRIALS = 1000
RESAMPLES = 200  # a fifth of the default, which can only make the intervals worse
ENDLESS = 300_000
CASES = {
    "Accuracy 0.7, 200 questions": partial(quiz, size=200, accuracy=0.7),
    "Accuracy 0.97, 100 questions": partial(quiz, size=100, accuracy=0.97),
    "Accuracy 0.5, 30 questions": partial(quiz, size=30, accuracy=0.5),
    "Accuracy 0.6, 50 clusters of 8": partial(quiz, size=400, accuracy=0.6, cluster=8),
    "Mean of graded scores, 200 questions": partial(quiz, size=200, accuracy=0.6, graded=True),
    "mAP, 3 classes, 50 images": partial(detection, size=50, classes=3),
    "mAP, 5 classes, 500 images": partial(detection, size=500, classes=5),
    "mAP, 10 uneven classes, 500 images": partial(detection, size=500, classes=10, tail=1),
    "mAP, 40 uneven classes, 1,000 images": partial(detection, size=1000, classes=40, tail=1),
    "mAP, 40 uneven classes, 50 images": partial(detection, size=50, classes=40, tail=1),
}
PLAIN = ("Accuracy 0.7, 200 questions", "mAP, 5 classes, 500 images")
SMALL_CLASSES = list(CASES)[-2:]
SUBSETS = 100


@dataclass(frozen=True)
class Rates:
    """Percentages of the trials."""

    covered: float  # the interval holds the true value
    covered_at_size: float  # it holds the mean score over test sets of this size
    different: float
    warned: float

    @property
    def within(self) -> bool:
        return self.covered >= 90 and (
            (92 <= self.covered <= 98 and self.different <= 7) or self.warned >= 90
        )


def trial(case: str, seed: int) -> tuple[float, float, float, bool, bool]:
    results = CASES[case](np.random.default_rng([1, seed]))
    found = compare(results, bootstrap=Bootstrap(RESAMPLES, seed, threaded=False))
    metric = found.metrics[0]
    different = found.comparisons[0].metrics[metric].significant
    base = found.base
    return base.metrics[metric], *base.intervals[metric], different, bool(found.warnings)


def true_value(case: str) -> float:
    draw = CASES[case]
    if "accuracy" in draw.keywords:
        return draw.keywords["accuracy"]
    return np.mean([one.metrics["mAP"] for one in draw(np.random.default_rng(0), size=ENDLESS)])


def simulate(case: str, trials: int = TRIALS) -> Rates:
    outcomes = list(Workers(cores()).map(partial(trial, case), range(trials)))
    value, low, high, different, warned = np.array(outcomes).T
    covered = [(low <= target) & (target <= high) for target in (true_value(case), value.mean())]
    return Rates(*(100 * one.mean() for one in (*covered, different, warned)))


def rows() -> Iterator[Row]:
    for case in PLAIN:
        rates = simulate(case)
        yield Row(f"{case}: intervals that miss", "%", 100 - rates.covered, "nominal", 5, 8 / 5)
        yield Row(f"{case}: equal models called different", "%", rates.different, "nominal", 5, 1.4)
    for case in SMALL_CLASSES:
        yield Row(
            f"{case}: intervals that miss", "%", 100 - simulate(case).covered, "nominal", 5, 2
        )


def other_methods(case: str, seed: int) -> dict[str, tuple[float, float]]:
    result = CASES[case](np.random.default_rng([1, seed]))[0]
    evidence, value = result.evidence, result.metrics["mAP"]
    counts = Design(evidence).draw_many(seed, range(RESAMPLES))
    smooth = np.random.default_rng(seed).exponential(size=counts.shape)  # Dirichlet, up to scale
    found = {}
    for name, weights in (("Bootstrap", counts), ("Bayesian bootstrap", smooth)):
        draws = result.rules.summariser(evidence).many(weights).metrics["mAP"]
        reach, bias = 1.96 * draws.std(ddof=1), max(draws.mean() - value, 0)
        found[name] = value - reach, value + reach
        found[f"{name}, lower end less 2.4 times its bias"] = (
            value - reach - 2.4 * bias,
            value + reach,
        )
    return found


def compare_methods(trials: int) -> None:
    for case in SMALL_CLASSES:
        outcomes = list(Workers(cores()).map(partial(other_methods, case), range(trials)))
        true = true_value(case)
        for name in outcomes[0]:
            covered = np.mean([one[name][0] <= true <= one[name][1] for one in outcomes])
            print(f"| {case} | {name} | {covered:.1%} |", flush=True)


def wholes() -> Iterator[tuple[str, snellen.Result, tuple[int, ...]]]:
    """Results to draw subsets from, and the subsets' sizes."""
    for name in ("coco", "lvis"):
        folder = workload(name, f"make_{name}_workload.py", "{}")
        files = folder / "instances.json", folder / "results.json"
        yield f"{name.upper()} workload", snellen.score(name, *files), (50, 200, 1000)
    yield "V-COCO workload", snellen.score("vcoco", *inputs("vcoco")), (50, 200, 1000)
    real = data() / "coco" / "val2017_50"
    for name, file in {"DETR": "detr_torch.json.gz", "YOLOv8n": "yolov8n_seg.json.gz"}.items():
        result = snellen.score("coco", real / "instances.json.gz", real / "results" / file)
        yield f"{name} on real images", result, (6, 12)


def of_subset(result: snellen.Result, size: int, seed: int) -> Series:
    evidence, rules = result.evidence, result.rules
    part = evidence.select(np.random.default_rng(seed).permutation(len(evidence)) < size)
    metric = rules.headline(evidence)[0]
    (found,) = resample(rules, [part], [metric], Bootstrap(RESAMPLES, seed, threaded=False))
    return found.metrics[metric]


def check_subsets() -> None:
    """The whole runs high too, so its own estimated bias is taken from the subsets'."""
    print("| Data | Images | Real bias | Estimated | Covers the whole's AP | Mean width |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, result, sizes in wholes():
        whole = of_subset(result, len(result.evidence), 0)
        for size in sizes:
            parts = [of_subset(result, size, seed) for seed in range(SUBSETS)]
            real = np.mean([one.value for one in parts]) - whole.value
            estimated = np.mean([optimism(one, 1) for one in parts]) - optimism(whole, 1)
            low, high = np.transpose([interval(one, 1) for one in parts])
            covered = np.mean((low <= whole.value) & (whole.value <= high))
            cells = f"{real:.3f} | {estimated:.3f} | {covered:.0%} | {np.mean(high - low):.3f}"
            print(f"| {name} | {size:,} of {len(result.evidence):,} | {cells} |", flush=True)


def main(trials: int) -> bool:
    print("| Case | Covers the true value | Covers at this size | Called different | Warned |")
    print("|---|--:|--:|--:|--:|")
    within = True
    for case in CASES:
        rates = simulate(case, trials)
        cells = " | ".join(f"{rate:.1f}%" for rate in vars(rates).values())
        print(f"| {case}{'' if rates.within else ', missed'} | {cells} |", flush=True)
        within &= rates.within
    return within


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=int, nargs="?", default=TRIALS)
    parser.add_argument("--methods", action="store_true")
    parser.add_argument("--subsets", action="store_true")
    args = parser.parse_args()
    if args.subsets:
        sys.exit(check_subsets())
    sys.exit(compare_methods(args.trials) if args.methods else not main(args.trials))
