"""BenchLMM's side of the `Benchmark` contract."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from snellen.benchmarks.benchlmm import diagnosis, judging, matching, samples, summary, tables
from snellen.benchmarks.benchlmm.answers import Answers, read_answers
from snellen.benchmarks.benchlmm.batches import split_batch
from snellen.benchmarks.benchlmm.matching import LmmTruth
from snellen.benchmarks.benchlmm.options import BenchLmmOptions
from snellen.benchmarks.benchlmm.questions import read_questions
from snellen.benchmarks.benchlmm.styles import FAMILY_OF
from snellen.core.benchmark import Benchmark, Scorecard
from snellen.core.context import Context
from snellen.core.errors import counted, some
from snellen.core.evidence import Evidence, Summariser, Summary, text_column
from snellen.core.hooks import DemoFiles
from snellen.core.inspection import Inspection
from snellen.core.source import Source
from snellen.core.views import Block, Diagnosis


class BenchLmm(Benchmark[BenchLmmOptions, LmmTruth, Answers]):
    """Cross-style visual question answering (Cai et al., arXiv 2312.02896)."""

    name = "benchlmm"
    title = "BenchLMM"
    usage = (
        "TRUTH is a question file, Benchmark_<style>.jsonl, or a folder of them. PRED is answer "
        "files whose names end in _<style>.jsonl, or a folder or zip of them."
    )
    options = BenchLmmOptions
    scale = 100.0
    sample_noun = "question"
    cluster_noun = "image"

    def read_truth(self, source: Source, options: BenchLmmOptions, context: Context) -> LmmTruth:
        truth = LmmTruth(read_questions(source), judging.read_rulings(options, context))
        if options.undecided:
            from snellen.benchmarks.benchlmm.verdict_sheet import check_unfilled

            check_unfilled(options.undecided)
        return truth

    def read_predictions(
        self,
        sources: Sequence[Source],
        truth: LmmTruth,
        options: BenchLmmOptions,
        context: Context,
    ) -> Answers:
        return read_answers(sources, truth.questions, context)

    def check(
        self, public: Source, sources: Sequence[Source], options: BenchLmmOptions, context: Context
    ) -> None:
        questions = read_questions(public, need_answers=False)
        answers = read_answers(sources, questions, context)
        asked = (one.key for one in questions if one.style in answers.files)
        asked = (key for key in asked if key in answers.seen or not options.seen_only)
        if missing := [key for key in asked if not answers.outputs.get(key, "").strip()]:
            what = counted(len(missing), "missing or empty answer")
            context.warn("missing_answers", f"Will count as 0: {what} ({some(missing)}).")
        tables.warn_of_styles(questions.by_style, answers.files, context)

    def match(
        self, truth: LmmTruth, predictions: Answers, options: BenchLmmOptions, context: Context
    ) -> Evidence:
        return matching.match(truth, predictions, options, context)

    def summariser(self, evidence: Evidence, wanted: Collection[str] | None = None) -> Summariser:
        average = summary.averager(evidence, evidence.samples["score"])
        return lambda weights: Summary(average(weights))

    def headline(self, evidence: Evidence) -> Sequence[str]:
        return summary.headline(evidence)

    def review(self, card: Scorecard, options: BenchLmmOptions, context: Context) -> None:
        tables.warn_of_answers(card.evidence, context)
        scored = summary.scored_styles(card.evidence)
        tables.warn_of_styles(card.evidence.constants["styles"], scored, context)
        if options.undecided:
            from snellen.benchmarks.benchlmm.verdict_sheet import write_undecided

            write_undecided(options.undecided, card.evidence)

    def outdated(self, evidence: Evidence) -> str | None:
        return tables.outdated(evidence)

    def recognise(self, head: str) -> Literal["truth", "predictions"] | None:
        if '"question_id"' not in head:
            return None
        if '"model_output"' in head:
            return "predictions"
        return "truth" if '"text"' in head and '"answer"' in head else None

    def split_batch(
        self, batch: object, truth: LmmTruth, options: BenchLmmOptions
    ) -> Iterable[tuple[str, object]]:
        return split_batch(batch, truth.questions).items()

    def groups(self, evidence: Evidence) -> Mapping[str, NDArray[np.object_]]:
        styles = evidence.samples["stratum"]
        families = text_column(FAMILY_OF.get(style, "") for style in styles.tolist())
        return {"style": styles, "family": families, "type": evidence.samples["type"]}

    def diagnose(self, evidence: Evidence, options: BenchLmmOptions) -> Diagnosis:
        return diagnosis.diagnose(evidence)

    def describe(self, card: Scorecard, options: BenchLmmOptions) -> list[Block]:
        return tables.describe(card)

    def inspection(self, evidence: Evidence) -> Inspection:
        return samples.inspection(evidence)

    def sample_rows(self, evidence: Evidence) -> Iterable[Mapping[str, object]]:
        return samples.sample_rows(evidence)

    def demo(self, folder: Path, seed: int) -> DemoFiles:
        from snellen.benchmarks.benchlmm.demo import write_demo

        return write_demo(folder, seed)

    def support(self, evidence: Evidence) -> Mapping[str, int]:
        names = [*summary.scored_styles(evidence), *summary.whole_families(evidence)]
        return {name: int(summary.members(evidence, name).sum()) for name in names}

    def coverage(self, truth: LmmTruth, predictions: Answers) -> float:
        given = [bool(predictions.outputs.get(one.key, "").strip()) for one in truth.questions]
        return sum(given) / len(given)

    def unanswered(self, evidence: Evidence) -> NDArray[np.bool_]:
        return np.asarray(evidence.samples["decided_by"] == "missing")

    def metric_sizes(self, evidence: Evidence) -> Mapping[str, int]:
        images = evidence.samples["cluster"]
        return {
            name: len(set(images[summary.members(evidence, name)].tolist()))
            for name in self.support(evidence)
        }

    def to_upload(
        self, sources: Sequence[Source], options: BenchLmmOptions
    ) -> tuple[str, bytes] | None:
        from snellen.benchmarks.benchlmm.upload import zip_answers

        if len(sources) == 1 and not sources[0].is_folder:
            return None
        return "answers.zip", zip_answers(sources)
