"""What ``snellen run vlm`` does: it joins a benchmark's questions to a model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from snellen.cli import run_vlm_sheets as sheets
from snellen.cli.output import print_outcome, progress
from snellen.clients.chat import Endpoint, base_url
from snellen.core.context import Context
from snellen.core.errors import InputError, UnfinishedError, bad_option, counted, some
from snellen.core.source import Source
from snellen.core.views import Cell, Column, Table
from snellen.core.workers import Workers, cores
from snellen.formats.atomic import check_output
from snellen.formats.journal import open_journal
from snellen.runners.vlm.local import LocalModel
from snellen.runners.vlm.presets import PRESETS, Preset
from snellen.runners.vlm.remote import RemoteModel
from snellen.runners.vlm.requests import Answerer, Decoding, Outcome, Request
from snellen.runners.vlm.run import answer_all

_LOCAL_ONLY = ("preset", "beams", "template", "device", "dtype", "batch_size", "processor_option")
_ENDPOINT_ONLY = ("key_env", "concurrency", "timeout", "retries")
_NO_IMAGE = Outcome(None, error="the image is missing")


@dataclass(frozen=True)
class Job:
    """The command's arguments and options."""

    model: str
    questions: str
    images: Path | None
    output: Path
    styles: Sequence[str]
    subset: str | None
    shard: tuple[int, int]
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
    jobs: int | None
    scheduler: str | None
    as_json: bool

    def execute(self) -> None:
        """Answer, write a file for each sheet, and print what was written."""
        self._refuse_idle_options()
        context = Context(workers=Workers(self.jobs, self.scheduler), progress=progress)
        source = Source.of(self.questions, "questions")
        is_grit = sheets.is_grit(source)
        answerer = self._answerer(with_confidence=is_grit)
        if is_grit:
            found = [sheets.grit_sheet(source, self.images, self.subset, self.shard)]
        else:
            model, layout = str(answerer.settings()["model"]), self._preset().layout
            found = sheets.benchlmm_sheets(
                source, self.images, self.styles, self.shard, layout, model
            )
        todo = self._with_images(found, context)
        for sheet in todo:
            check_output(self.output / sheet.name, [self.questions])
        # Runs on other styles or shards may share the folder, so each has a journal of its own.
        name = found[0].name if len(found) == 1 else sheets.run_name(self.shard)
        outcomes = self._run(answerer, todo, self.output / name, context)
        self._report(todo, outcomes, context)

    def _refuse_idle_options(self) -> None:
        idle = _LOCAL_ONLY if self.endpoint else _ENDPOINT_ONLY
        for name in idle:
            if getattr(self, name) not in (None, ()):
                needs = "is for a local model, not" if self.endpoint else "needs"
                raise click.UsageError(f"--{name.replace('_', '-')} {needs} --endpoint.")

    def _preset(self) -> Preset:
        if self.model in PRESETS and not self.endpoint:
            return PRESETS[self.model]
        if self.preset:
            return replace(PRESETS[self.preset], checkpoint=self.model)
        return Preset(self.model, Decoding())

    def _answerer(self, *, with_confidence: bool) -> Answerer:
        preset = self._preset()
        usual = preset.decoding
        decoding = replace(
            usual,
            max_new_tokens=self.max_new_tokens or usual.max_new_tokens,
            temperature=usual.temperature if self.temperature is None else self.temperature,
            beams=self.beams or usual.beams,
            seed=self.seed or 0,
        )
        if self.endpoint:
            endpoint = Endpoint(
                self.model,
                base_url(self.endpoint, "--endpoint"),
                self.key_env or "OPENAI_API_KEY",
                self.timeout or 300.0,
                4 if self.retries is None else self.retries,
            )
            return RemoteModel(endpoint, decoding, with_confidence, self.concurrency or 4)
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
            threads=max(1, cores() // self.jobs) if self.jobs and not self.scheduler else None,
        )

    def _with_images(self, found: Sequence[sheets.Sheet], context: Context) -> list[sheets.Sheet]:
        """Leave out the sheets that have no image at all: they would score 0 for no reason."""
        asked = [sheet for sheet in found if sheet.requests]
        if not asked:
            fix = "use fewer shards"
            raise bad_option("--shard", "this one has no questions", fix)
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
        self, answerer: Answerer, todo: Sequence[sheets.Sheet], beside: Path, context: Context
    ) -> dict[str, Outcome]:
        requests = [request for sheet in todo for request in sheet.requests]
        ready = list(filter(_has_image, requests))
        with open_journal(beside, answerer.settings(), Outcome, restart=self.restart) as journal:
            answered = answer_all(answerer, ready, journal, context)
            if all(outcome.text is None for outcome in answered.values()):
                problem = (
                    f"answered no question; for {ready[0].key}, {answered[ready[0].key].error}"
                )
                raise UnfinishedError(self.model, "", problem, "mend that", code="no_answers")
            outcomes = {request.key: answered.get(request.key, _NO_IMAGE) for request in requests}
            for sheet in todo:
                sheet.write(self.output / sheet.name, outcomes, context)
            journal.keep = any(outcome.text is None for outcome in outcomes.values())
        return outcomes

    def _report(
        self, todo: Sequence[sheets.Sheet], outcomes: Mapping[str, Outcome], context: Context
    ) -> None:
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
        rows: list[list[Cell]] = []
        for sheet in todo:
            answered = sum(outcomes[request.key].text is not None for request in sheet.requests)
            rows.append([str(self.output / sheet.name), answered, len(sheet.requests) - answered])
        headings = ("file", "answered", "unanswered")
        files = [dict(zip(headings, row, strict=True)) for row in rows]
        table = Table(self.model, [Column(heading.capitalize()) for heading in headings], rows)
        print_outcome(
            {"model": self.model, "files": files}, [table], context.warnings, self.as_json
        )


def _has_image(request: Request) -> bool:
    return request.image.path is not None
