"""``snellen run vlm``: its options, and what it prints."""

from __future__ import annotations

import math
import re
from typing import Any

import click

from snellen.cli.options import PATH, jobs_option, json_option, restart_option, scheduler_option
from snellen.cli.output import print_outcome, progress
from snellen.core.context import Context
from snellen.core.views import Column, Table
from snellen.core.workers import Workers
from snellen.runners.vlm.requests import PRESETS

_DTYPES = ("float32", "float16", "bfloat16", "auto")
_LOCAL_ONLY = ("preset", "beams", "template", "device", "dtype", "batch_size", "processor_option")
_ENDPOINT_ONLY = ("key_env", "concurrency", "timeout", "retries")
_COUNT = click.IntRange(1, 1_000_000)


def _shard(ctx: click.Context, option: click.Parameter, text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([1-9]\d{0,5})/([1-9]\d{0,5})", text, re.ASCII)
    if found is None or int(found[1]) > int(found[2]):
        raise click.BadParameter("write it as 2/8, counting from 1")
    return int(found[1]), int(found[2])


def _finite(ctx: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter("it must be a finite number")
    return value


def _template(ctx: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and text.count("{}") != 1:
        raise click.BadParameter("it needs one {}, which stands for the question")
    return text and text.replace("\\n", "\n")


def _pairs(
    ctx: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> tuple[tuple[str, str | float | bool], ...]:
    if any("=" not in pair for pair in given):
        raise click.BadParameter("write it as NAME=VALUE")
    return tuple((name, _value(text)) for name, _, text in (one.partition("=") for one in given))


def _value(text: str) -> str | float | bool:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?\d{1,18}(\.\d+)?", text, re.ASCII):
        return float(text) if "." in text else int(text)
    return text


@click.command("vlm")
@click.argument("model")
@click.argument("questions")
@click.option("--images", type=PATH, metavar="FOLDER", help="The image root.")
@click.option(
    "-o", "--output", type=PATH, required=True, metavar="FOLDER", help="Write the answers here."
)
@click.option(
    "--style",
    "styles",
    multiple=True,
    metavar="NAME",
    help="Only this BenchLMM style. May be repeated.",
)
@click.option("--subset", metavar="NAME", help="For GRIT: ablation or test.")
@click.option("--shard", default="1/1", callback=_shard, metavar="K/N", help="The Kth of N parts.")
@click.option(
    "--limit", type=_COUNT, metavar="N", help="Ask only N questions; score them with --seen-only."
)
@click.option("--no-suffix", is_flag=True, help="For GRIT: do not ask for a single word or phrase.")
@click.option("--preset", type=click.Choice(list(PRESETS)), help="Its settings, for MODEL.")
@click.option(
    "--max-new-tokens",
    type=_COUNT,
    metavar="N",
    help="The longest answer.  [default: the preset's, or 1024]",
)
@click.option(
    "--temperature",
    type=click.FloatRange(0),
    callback=_finite,
    metavar="X",
    help="Above 0, answers are sampled.  [default: the preset's, or 0]",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), metavar="N", help="For sampling.  [default: 0]"
)
@click.option(
    "--beams", type=_COUNT, metavar="N", help="For beam search.  [default: the preset's, or 1]"
)
@click.option("--template", callback=_template, help="The prompt, with {} for the question.")
@click.option("--device", metavar="NAME", help="cpu, cuda, cuda:1, mps.  [default: a GPU, if any]")
@click.option(
    "--dtype", type=click.Choice(_DTYPES), help="Of the weights.  [default: float32 on a CPU]"
)
@click.option("--batch-size", type=_COUNT, metavar="N", help="Questions at once.  [default: 1]")
@click.option(
    "--processor-option",
    multiple=True,
    callback=_pairs,
    metavar="NAME=VALUE",
    help="For the image processor, as do_image_splitting=false.",
)
@click.option("--endpoint", metavar="URL", help="Ask MODEL at this OpenAI-compatible base URL.")
@click.option("--key-env", metavar="NAME", help="The key's variable.  [default: OPENAI_API_KEY]")
@click.option(
    "--concurrency",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Requests in flight at once.  [default: 4]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0.01, 86_400),
    callback=_finite,
    metavar="SECONDS",
    help="For each reply.  [default: 300]",
)
@click.option(
    "--retries",
    type=click.IntRange(0, 100),
    metavar="N",
    help="After a request fails.  [default: 4]",
)
@restart_option
@jobs_option
@scheduler_option
@json_option
def command(jobs: int | None, scheduler: str | None, as_json: bool, **given: Any) -> None:
    """Have a vision-language model answer BenchLMM's questions, or GRIT's VQA samples.

    MODEL is llava-1.5, instructblip, or a Transformers checkpoint's name or folder; with
    --endpoint, the name that the endpoint knows. QUESTIONS is a BenchLMM question file or folder,
    or GRIT's folder. If the run is interrupted, the same command resumes it.
    """
    from snellen.api.run_vlm import AnswerFile, VlmJob

    for name in _LOCAL_ONLY if given["endpoint"] else _ENDPOINT_ONLY:
        if given[name] not in (None, ()):
            needs = "is for a local model, not" if given["endpoint"] else "needs"
            raise click.UsageError(f"--{name.replace('_', '-')} {needs} --endpoint.")
    context = Context(workers=Workers(jobs, scheduler), progress=progress)
    files = VlmJob(**given).execute(context)
    table = Table(given["model"], [Column(name.capitalize()) for name in AnswerFile._fields], files)
    summary = {"model": given["model"], "files": [file._asdict() for file in files]}
    print_outcome(summary, [table], context.warnings, as_json)
