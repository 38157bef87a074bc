"""What a model is asked, what comes back, and what can do the answering."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from snellen.core.errors import InputError
from snellen.core.source import Source


@dataclass(frozen=True, slots=True)
class ImageQuestion:
    """One question about one image."""

    key: str  # unique in a run
    prompt: str
    image: Source


@dataclass(frozen=True, slots=True)
class Outcome:
    """A reply, or why this one request has none. Journals store these fields."""

    text: str | None
    confidence: float | None = None  # the probability that the model gave its own reply
    error: str = ""
    refused: tuple[str, ...] = ()  # the sampling settings that an endpoint did not take

    @classmethod
    def of_bad_image(cls, error: InputError) -> Outcome:
        """The outcome of a request whose image cannot be read."""
        return cls(None, error=f"the image {error.faults[0].problem}")


@dataclass(frozen=True, slots=True)
class Decoding:
    """How to generate."""

    max_new_tokens: int = 1024
    temperature: float = 0.0  # 0 is greedy
    beams: int = 1
    min_new_tokens: int = 0
    repetition_penalty: float = 1.0
    length_penalty: float = 1.0
    seed: int = 0


@dataclass(frozen=True, slots=True)
class Preset:
    """A checkpoint and the way to prompt it."""

    checkpoint: str
    decoding: Decoding
    template: str | None = None  # `{}` is the question; by default, the model's chat template
    gpu_dtype: str = "auto"
    layout: Literal["llava", "instructblip"] = "llava"  # whose output files to write


# BenchLMM's two baselines, with the settings of the scripts that its authors ran.
PRESETS = {
    "llava-1.5": Preset(
        "llava-hf/llava-1.5-13b-hf",  # liuhaotian/llava-v1.5-13b, converted for Transformers
        Decoding(max_new_tokens=1024, temperature=0.2),
        "A chat between a curious human and an artificial intelligence assistant. The assistant "
        "gives helpful, detailed, and polite answers to the human's questions. "
        "USER: <image>\n{} ASSISTANT:",
        gpu_dtype="float16",
    ),
    "instructblip": Preset(
        "Salesforce/instructblip-vicuna-13b",
        Decoding(max_new_tokens=256, beams=5, min_new_tokens=1, repetition_penalty=1.5),
        "{}",
        gpu_dtype="float32",
        layout="instructblip",
    ),
}

Deliver: TypeAlias = Callable[[str, Outcome], None]


class Answerer(Protocol):
    """A description of a model. It pickles, and loads the model where it is first used."""

    @property
    def batch_size(self) -> int:
        """How many requests to send a worker at once."""

    def settings(self) -> Mapping[str, object]:
        """The JSON values that decide the replies. A run resumes only under equal ones."""

    def answer(self, requests: Sequence[ImageQuestion], deliver: Deliver) -> None:
        """Deliver each request's key and outcome as soon as it is known, or raise."""
