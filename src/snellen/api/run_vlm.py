"""The job of ``snellen run vlm``: it joins a benchmark's questions to a model."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from snellen.api import vlm_sheets as sheets
from snellen.clients.chat import Endpoint, base_url
from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option, counted, some
from snellen.core.source import Source
from snellen.core.workers import Workers, cores
from snellen.formats.atomic import check_output
from snellen.formats.guard import guarded
from snellen.formats.journal import open_journal
from snellen.runners.vlm.local import LocalModel
from snellen.runners.vlm.remote import RemoteModel
from snellen.runners.vlm.requests import PRESETS, Answerer, Decoding, ImageQuestion, Outcome, Preset
from snellen.runners.vlm.run import answer_all

_DECODING = ("max_new_tokens", "temperature", "beams", "seed")
_NO_IMAGE = Outcome(None, error="the image is missing")


class AnswerFile(NamedTuple):
    """A file that a run wrote."""

    file: str
    answered: int
    unanswered: int


@dataclass(frozen=True)
class VlmJob:
    """The command's arguments and options."""

    model: str
    questions: str
    images: Path | None
    output: Path
    styles: Sequence[str]
    subset: str | None
    shard: tuple[int, int]
    limit: int | None
    no_suffix: bool
    preset: str | None
    max_new_tokens: int | None
    temperature: float | None
    seed: int | None
    beams: int | None
    template: str | None
    device: str | None
    dtype: str | None
    batch_size: int | None
    processor_option: tuple[tuple[str, str | float | bool], ...]
    endpoint: str | None
    key_env: str | None
    concurrency: int | None
    timeout: float | None
    retries: int | None
    restart: bool

    @guarded()
    def execute(self, context: Context) -> list[AnswerFile]:
        """Answer, and write a file for each sheet."""
        source = Source.of(self.questions, "questions")
        is_grit = sheets.is_grit(source)
        answerer = self._answerer(context.workers, with_confidence=is_grit)
        if is_grit:
            suffix = "" if self.no_suffix else sheets.SHORT_ANSWER
            found = [sheets.grit_sheet(source, self.images, self.subset, self.shard, suffix)]
        else:
            model, layout = str(answerer.settings()["model"]), self._preset().layout
            found = sheets.benchlmm_sheets(
                source, self.images, self.styles, self.shard, layout, model
            )
        todo = self._with_images(found, context)
        if self.limit:
            todo = _limited(todo, self.limit, context)
        for sheet in todo:
            check_output(self.output / sheet.name, [self.questions])
        # Runs on other styles or shards may share the folder, so each has a journal of its own.
        name = found[0].name if len(found) == 1 else sheets.run_name(self.shard)
        outcomes = self._run(answerer, todo, self.output / name, context)
        _warn_of_unanswered(outcomes, context)
        self._warn_of_settings(answerer, outcomes, context)
        files = []
        for sheet in todo:
            missed = sum(outcomes[request.key].text is None for request in sheet.requests)
            path = str(self.output / sheet.name)
            files.append(AnswerFile(path, len(sheet.requests) - missed, missed))
        return files

    def _warn_of_settings(
        self, answerer: Answerer, outcomes: Mapping[str, Outcome], context: Context
    ) -> None:
        settings = answerer.settings()
        refused = Counter(name for outcome in outcomes.values() for name in outcome.refused)
        for name, count in refused.items():
            if name == "temperature" or settings["temperature"]:  # greedy needs no seed
                context.warn(
                    f"{name}_refused",
                    f"{self.model} refused {name} {settings[name]}, and gave "
                    f"{counted(count, 'answer')} at its own default. Another run could differ.",
                )

    def _preset(self) -> Preset:
        if self.model in PRESETS and not self.endpoint:
            return PRESETS[self.model]
        if self.preset:
            return replace(PRESETS[self.preset], checkpoint=self.model)
        return Preset(self.model, Decoding())

    def _answerer(self, workers: Workers, *, with_confidence: bool) -> Answerer:
        preset = self._preset()
        given = {name: getattr(self, name) for name in _DECODING}
        decoding = replace(preset.decoding, **{k: v for k, v in given.items() if v is not None})
        if self.endpoint:
            endpoint = Endpoint(
                self.model,
                base_url(self.endpoint, "--endpoint"),
                self.key_env or "OPENAI_API_KEY",
                self.timeout or 300.0,
                4 if self.retries is None else self.retries,
            )
            return RemoteModel(endpoint, decoding, with_confidence, self.concurrency or 4)
        jobs = None if workers.scheduler else workers.jobs
        return LocalModel(
            preset.checkpoint,
            decoding,
            self.template or preset.template,
            self.device or "auto",
            self.dtype,
            preset.gpu_dtype,
            self.processor_option,
            with_confidence,
            self.batch_size or 1,
            threads=max(1, cores() // jobs) if jobs else None,
        )

    def _with_images(
        self, found: Sequence[sheets.AnswerSheet], context: Context
    ) -> list[sheets.AnswerSheet]:
        """Leave out the sheets that have no image at all: they would score 0 for no reason."""
        asked = [sheet for sheet in found if sheet.requests]
        if not asked:
            raise bad_option("--shard", "this one has no questions", "use fewer shards")
        todo = [sheet for sheet in asked if any(map(_has_image, sheet.requests))]
        if not todo:
            problem = f"no question's image was found, such as {asked[0].requests[0].image}"
            fix = "give --images the folder that holds the benchmark's image folders"
            raise InputError(self.images or self.questions, "", problem, fix, code="no_images")
        if skipped := [sheet.name for sheet in asked if sheet not in todo]:
            message = f"Not written, as none of their images was found: {some(skipped, 15)}."
            context.warn("no_images", message)
        return todo

    def _run(
        self, answerer: Answerer, todo: Sequence[sheets.AnswerSheet], beside: Path, context: Context
    ) -> dict[str, Outcome]:
        requests = [request for sheet in todo for request in sheet.requests]
        ready = list(filter(_has_image, requests))
        with open_journal(beside, answerer.settings(), Outcome, restart=self.restart) as journal:
            answered = answer_all(answerer, ready, journal, context)
            outcomes = {request.key: answered.get(request.key, _NO_IMAGE) for request in requests}
            for sheet in todo:
                sheet.write(self.output / sheet.name, outcomes, context)
            # A trial must not throw away what an unfinished full run has paid for.
            holds_more = self.limit is not None and len(journal.done) > len(outcomes)
            journal.keep = holds_more or any(one.text is None for one in outcomes.values())
        return outcomes


def _limited(
    found: Sequence[sheets.AnswerSheet], limit: int, context: Context
) -> list[sheets.AnswerSheet]:
    """Keep `limit` questions that have images: each sheet's first, then each one's second."""
    turns = zip_longest(*(filter(_has_image, sheet.requests) for sheet in found))
    kept = {one.key for one in islice(filter(None, chain.from_iterable(turns)), limit)}
    if len(kept) < (total := sum(len(sheet.requests) for sheet in found)):
        message = f"Asked only {len(kept):,} of {total:,} questions. Score them with --seen-only."
        context.warn("limited_run", message)
    cut = [replace(one, requests=[r for r in one.requests if r.key in kept]) for one in found]
    return [sheet for sheet in cut if sheet.requests]


def _warn_of_unanswered(outcomes: Mapping[str, Outcome], context: Context) -> None:
    failed = defaultdict(list)
    for key, outcome in outcomes.items():
        if outcome.text is None:
            failed[outcome.error.partition(" (")[0]].append(key)
    for keys in failed.values():
        cause = outcomes[keys[0]].error
        context.warn(
            "unanswered",
            f"{counted(len(keys), 'question')} got no answer, because {cause}: {some(keys)}. "
            "The same command tries only these again.",
        )


def _has_image(request: ImageQuestion) -> bool:
    return request.image.path is not None
