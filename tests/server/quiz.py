"""A benchmark from outside the package, which quotes its labels wherever it can.

Predictions map each question to an answer. The key "do" makes the scorer misbehave.
"""

import os
import signal
import time
from pathlib import Path

import numpy as np

from snellen.core.benchmark import Benchmark
from snellen.core.errors import InputError
from snellen.core.evidence import Evidence, Summary, defined
from snellen.core.signature import Setup, fingerprint
from snellen.formats.json import read_json


class Quiz(Benchmark):
    name, title, scale = "quiz", "Quiz", 100.0

    def read_truth(self, source, options, context):
        return read_json(source)

    def check(self, public, sources, options, context):
        questions, answers = read_json(public), read_json(sources[0])
        unknown = [key for key in answers if key not in {*questions, "do", "size"}]
        gone = context.withdrawn_among(unknown, len(answers))
        if unknown := [key for key in unknown if key not in gone]:
            raise InputError(sources[0], unknown[0], "is no question", "drop it", code="unknown_id")
        if missing := [key for key in questions if key not in answers]:
            context.warn("unanswered", f"{len(missing)} questions have no answer.")

    def read_predictions(self, sources, truth, options, context):
        answers, label = read_json(sources[0]), truth["q0"]["answer"]
        context.warn("gossip", f"The first answer is {label}.")
        context.provenance["first"] = label
        misbehave(answers.get("do"), sources[0], label)
        return answers

    def match(self, truth, predictions, options, context):
        samples = {
            "id": np.array(list(truth)),
            "position": np.arange(len(truth)),
            "score": np.array(
                [predictions.get(key) == q["answer"] for key, q in truth.items()], float
            ),
            "group": np.array([question["group"] for question in truth.values()]),
        }
        constants = {"size": predictions.get("size"), "first": truth["q0"]["answer"]}
        return Evidence(Setup("quiz", "exact", {}, fingerprint(truth)), samples, {}, constants)

    def summariser(self, evidence, wanted=None):
        score, groups = evidence.samples["score"], members(evidence)

        def summarise(weights):
            with np.errstate(invalid="ignore"):
                means = {k: 100 * (weights * m) @ score / (weights @ m) for k, m in groups.items()}
            metrics = {name: defined(mean) for name, mean in means.items()}
            metrics["error"] = 100 - metrics["accuracy"]
            return Summary(metrics, {evidence.constants["first"]: 1.0})

        return summarise

    def headline(self, evidence):
        return ["accuracy", "error"]

    def lower_is_better(self, metric):
        return metric == "error"

    def support(self, evidence):
        return {name: int(inside.sum()) for name, inside in members(evidence).items()}

    def coverage(self, truth, predictions):
        return len(truth.keys() & predictions.keys()) / len(truth)

    def entry_facts(self, evidence):
        return {} if evidence.constants["size"] is None else {"size": evidence.constants["size"]}


def members(evidence):
    group = evidence.samples["group"]
    by_group = {f"accuracy.{name}": group == name for name in ("north", "south", "tiny")}
    return {"accuracy": group != "", **by_group, "accuracy.not_tiny": group != "tiny"}


def misbehave(how, source, label):
    if how == "refuse":
        raise InputError(source, "q0", f"is not {label}", f"write {label}", code="wrong_shape")
    if how == "raise":
        raise KeyError(label)
    if how == "die":
        print(label, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "hang":
        time.sleep(600)
    if how == "nap":
        time.sleep(2)
    if how == "hog":
        np.ones(2**30 // 8)
    if how == "write":
        Path(os.environ["TMPDIR"], "spooled").write_text(label)
