"""Top-1 classification accuracy, as a benchmark in a package of its own."""

from collections.abc import Collection, Sequence

import numpy as np

from snellen import plugin
from snellen.plugin import Context, Evidence, Options, Source

Labels = dict[str, str]  # each image's id to its class


class Top1(plugin.Benchmark[Options, Labels, Labels]):
    name = "top1"
    title = "Top-1 accuracy"
    usage = 'TRUTH and PRED are JSON or JSON Lines of {"id": ..., "label": ...}.'
    sample_noun = "image"

    def read_truth(self, source: Source, options: Options, context: Context) -> Labels:
        return read_labels([source], None)

    def read_predictions(
        self, sources: Sequence[Source], truth: Labels, options: Options, context: Context
    ) -> Labels:
        predicted = read_labels(sources, truth)
        if missing := len(truth) - len(predicted):
            context.warn("missing", f"{missing} images have no prediction and count as wrong.")
        return predicted

    def match(
        self, truth: Labels, predictions: Labels, options: Options, context: Context
    ) -> Evidence:
        ids = sorted(truth)
        setup = plugin.Setup(self.name, "top1", options.signed(), plugin.fingerprint(truth))
        scores = np.array([predictions.get(key) == truth[key] for key in ids], float)
        return Evidence(
            setup, {"id": np.array(ids), "position": np.arange(len(ids)), "score": scores}
        )

    def summariser(
        self, evidence: Evidence, wanted: Collection[str] | None = None
    ) -> plugin.Summariser:
        scores = evidence.samples["score"]

        def summarise(weights: plugin.Weights) -> plugin.Summary:
            total = weights.sum()
            return plugin.Summary({"accuracy": float(scores @ weights / total) if total else None})

        return summarise

    def headline(self, evidence: Evidence) -> Sequence[str]:
        return ["accuracy"]


def read_labels(sources: Sequence[Source], known: Labels | None) -> Labels:
    labels: Labels = {}
    with plugin.Faults() as faults:
        for source in sources:
            for where, row in plugin.read_records(source).labelled():
                key, label = plugin.as_id(row.get("id")), plugin.as_id(row.get("label"))
                if key is None or label is None:
                    faults.add(source, where, "lacks id or label", "give both", code="bad_row")
                elif key in labels or (known is not None and key not in known):
                    problem = f"id {key} is repeated or unknown"
                    faults.add(source, where, problem, "give each image once", code="bad_id")
                else:
                    labels[key] = label
    return labels
