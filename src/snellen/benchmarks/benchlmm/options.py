"""BenchLMM's options."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from snellen.core.errors import bad_option
from snellen.core.options import Options, SeenOnly, option
from snellen.core.source import Source

T = TypeVar("T")
_JUDGING = ("score", "diagnose")


def _unsigned(default: T, help: str, metavar: str | None = None) -> T:
    """An option of the judge. `judging.judge` says what the signature holds of these."""
    return option(default, help, signed="never", commands=_JUDGING, metavar=metavar)


@dataclass(frozen=True)
class JudgeOptions(Options):
    """Who decides whether an answer is right."""

    protocol: Literal["rules", "rules+llm", "llm"] = option(
        "rules",
        "Who judges: rules, rules and then a language model for the rest, or the model alone.",
        signed="never",
    )
    judge: str | None = _unsigned(None, "The judging model, as its endpoint names it.", "MODEL")
    judge_url: str | None = _unsigned(
        None, "The endpoint's base URL.  [default: $OPENAI_BASE_URL, or else OpenAI's]", "URL"
    )
    judge_key_env: str = _unsigned(
        "OPENAI_API_KEY", "The environment variable that holds the key.", "NAME"
    )
    judge_cache: Path | None = option(
        None,
        "The file of verdicts.  [default: ~/.cache/snellen/verdicts.sqlite]",
        signed="never",
        commands=_JUDGING,
    )
    judge_concurrency: int = _unsigned(8, "Requests in flight at once.")
    judge_max_tokens: int = _unsigned(1024, "The limit on a reply, hidden reasoning included.")
    judge_timeout: float = _unsigned(60.0, "Seconds to wait for a reply.")
    judge_retries: int = _unsigned(4, "Further attempts after a request fails.")
    # Signed so that a board sees it change. `judging.judge` puts the weights' hash in its place.
    judge_checkpoint: str | None = option(
        None,
        "A Transformers model to judge on this machine.",
        commands=_JUDGING,
        metavar="NAME|FOLDER",
    )
    judge_device: str | None = _unsigned(
        None, "Where it runs: cpu, cuda, cuda:N or mps.  [default: a GPU if there is one]", "NAME"
    )
    synonyms: Source | None = option(
        None,
        "Words that the rules take for each other, a group a line.",
        signed="never",
        commands=_JUDGING,
    )
    verdicts: Source | None = option(
        None,
        "A filled-in sheet from --undecided.",
        signed="never",
        commands=_JUDGING,
        metavar="FILE.csv",
    )

    def __post_init__(self) -> None:
        flag = "--judge-checkpoint" if self.judge_checkpoint else "--judge" if self.judge else None
        if self.protocol != "rules" and not flag:
            problem = f"{self.protocol} needs a language model"
            fix = "name it with --judge MODEL and --judge-url URL, or with --judge-checkpoint NAME"
            raise bad_option("--protocol", problem, fix)
        if self.protocol == "rules" and flag:
            fix = "add --protocol rules+llm or --protocol llm"
            raise bad_option(flag, "is not used by the rules", fix)
        if self.judge_checkpoint and (self.judge or self.judge_url):
            raise bad_option(flag, "needs no endpoint", "leave out --judge and --judge-url")
        if self.protocol == "llm" and self.synonyms is not None:
            raise bad_option("--synonyms", "is only for the rules", "use --protocol rules+llm")
        for flag, value, least, most in (
            ("--judge-concurrency", self.judge_concurrency, 1, 1024),
            ("--judge-max-tokens", self.judge_max_tokens, 1, 1_000_000),
            ("--judge-timeout", self.judge_timeout, 0.01, 86_400),
            ("--judge-retries", self.judge_retries, 0, 100),
        ):
            if not least <= value <= most:
                fix = f"give a number from {least} to {most:,}"
                raise bad_option(flag, f"cannot be {value}", fix)


@dataclass(frozen=True)
class BenchLmmOptions(JudgeOptions, SeenOnly):
    """The judge, and the files to write."""

    undecided: Path | None = option(
        None,
        "Write each distinct undecided answer, for a person to give it a verdict.",
        signed="never",
        commands=_JUDGING,
        metavar="FILE.csv",
        hosted=False,
    )
    original_files: Path | None = option(
        None,
        "Also write the original evaluator's output files into this folder.",
        signed="never",
        commands=("score",),
        metavar="FOLDER",
    )
