"""BenchLMM's options."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from snellen.core.errors import bad_option
from snellen.core.options import Options, SeenOnly, option

T = TypeVar("T")
_JUDGING = ("score", "diagnose")


def _unsigned(default: T, help: str, metavar: str | None = None) -> T:
    """An option of the judge. `judging.signed` says what the signature holds of these."""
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

    def __post_init__(self) -> None:
        if self.protocol != "rules" and not self.judge:
            problem = f"{self.protocol} needs a language model"
            fix = "name it with --judge MODEL, and its endpoint with --judge-url URL"
            raise bad_option("--protocol", problem, fix)
        if self.protocol == "rules" and self.judge:
            fix = "add --protocol rules+llm or --protocol llm"
            raise bad_option("--judge", "is not used by the rules", fix)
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

    original_files: Path | None = option(
        None,
        "Also write the original evaluator's output files into this folder.",
        signed="never",
        commands=("score",),
        metavar="FOLDER",
    )
