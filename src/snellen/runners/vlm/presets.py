"""BenchLMM's two baselines, with the settings of the scripts that its authors ran."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from snellen.runners.vlm.requests import Decoding


@dataclass(frozen=True, slots=True)
class Preset:
    """A checkpoint and the way to prompt it."""

    checkpoint: str
    decoding: Decoding
    template: str | None = None  # `{}` is the question; by default, the model's chat template
    gpu_dtype: str = "auto"
    layout: Literal["llava", "instructblip"] = "llava"  # whose output files to write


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
