"""A Transformers model on this machine's CPU or GPU."""

from __future__ import annotations

import threading
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from PIL import Image

from snellen.clients.checkpoints import NO_CODE, choose_device, load_weights, quiet_transformers
from snellen.core.errors import (
    InputError,
    UnfinishedError,
    bad_option,
    one_line,
    require,
    suggest,
)
from snellen.core.source import Source
from snellen.core.workers import once_per_process
from snellen.formats.images import open_image
from snellen.runners.vlm.confidence import answer_probability
from snellen.runners.vlm.requests import Decoding, Deliver, ImageQuestion, Outcome


@dataclass(frozen=True, slots=True)
class LocalModel:
    """An `Answerer` for a checkpoint on the Hugging Face Hub or in a folder."""

    checkpoint: str
    decoding: Decoding
    template: str | None = None
    device: str = "auto"
    dtype: str | None = None  # by default float32 on a CPU, and `gpu_dtype` elsewhere
    gpu_dtype: str = "auto"
    processor_options: tuple[tuple[str, str | float | bool], ...] = ()
    with_confidence: bool = False
    batch_size: int = 1
    threads: int | None = None

    def settings(self) -> Mapping[str, object]:
        chosen = {name: getattr(self, name) for name in ("template", "dtype", "processor_options")}
        return {"model": self.checkpoint, **asdict(self.decoding), **chosen}

    def answer(self, requests: Sequence[ImageQuestion], deliver: Deliver) -> None:
        loaded = once_per_process(self, lambda: _Loaded(self))
        for start in range(0, len(requests), self.batch_size):
            batch, images = [], []
            for request in requests[start : start + self.batch_size]:
                try:
                    images.append(_as_rgb(request.image))
                    batch.append(request)
                except InputError as error:
                    deliver(request.key, Outcome.of_bad_image(error))
            outcomes = loaded.generate(batch, images) if batch else []
            for request, outcome in zip(batch, outcomes, strict=True):
                deliver(request.key, outcome)


def _as_rgb(source: Source) -> Image.Image:
    image = open_image(source)
    return (image.convert("RGBA") if image.mode == "P" else image).convert("RGB")


class _Loaded:
    def __init__(self, spec: LocalModel) -> None:
        self._spec = spec
        self._lock = threading.Lock()  # a Dask worker has several threads, and one random state
        self._torch = require("torch", "vlm")
        if spec.threads:
            self._torch.set_num_threads(spec.threads)
        self._device = choose_device(self._torch, spec.device)
        try:
            self._load()
        except self._torch.OutOfMemoryError:
            raise self._out_of_memory("choose a narrower --dtype") from None
        except Exception as error:  # Transformers and the Hub raise many kinds
            if isinstance(error, InputError | MemoryError):
                raise
            problem = f"cannot be loaded as an image-text model ({one_line(error)})"
            fix = "give a preset, a Transformers checkpoint's name or folder, or use --endpoint"
            raise InputError(spec.checkpoint, "", problem, fix, code="bad_model") from None

    def _load(self) -> None:
        spec, transformers = self._spec, quiet_transformers("vlm")
        name = spec.checkpoint
        config = transformers.AutoConfig.from_pretrained(name, **NO_CODE)
        self._processor = transformers.AutoProcessor.from_pretrained(name, **NO_CODE)
        if not hasattr(self._processor, "image_processor"):
            raise ValueError("it takes no images")
        if spec.processor_options:
            self._processor.image_processor = self._adjusted(self._processor.image_processor)
        # The checkpoint's own class comes first: the automatic one can be another task's.
        automatic = transformers.AutoModelForImageTextToText
        own = getattr(transformers, (config.architectures or [""])[0], automatic)
        kind = own if hasattr(own, "generate") else automatic
        dtype = spec.dtype or ("float32" if self._device.type == "cpu" else spec.gpu_dtype)
        self._model = load_weights(kind, name, dtype, self._device)
        tokenizer = self._processor.tokenizer
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        tokenizer.padding_side = "right" if tokenizer.cls_token else "left"  # an encoder's, or not

    def _adjusted(self, processor: Any) -> Any:
        """Build the image processor again: Qwen's takes `max_pixels` only as it is made."""
        given = dict(self._spec.processor_options)
        taken = getattr(getattr(processor, "valid_kwargs", None), "__annotations__", {})
        for name in given:
            if name not in taken and not hasattr(processor, name):
                fix = suggest(name, sorted({*taken, *processor.to_dict()}))
                raise bad_option("--processor-option", f"the image processor has no {name}", fix)
        return type(processor).from_dict(processor.to_dict() | given)

    def generate(
        self, batch: Sequence[ImageQuestion], images: Sequence[Image.Image]
    ) -> list[Outcome]:
        with self._lock, self._torch.inference_mode():
            # Seeded by the questions, so that neither order nor workers change a sample.
            keys = "\n".join(request.key for request in batch).encode()
            self._torch.manual_seed(zlib.crc32(keys, self._spec.decoding.seed))
            try:
                return self._generate([request.prompt for request in batch], images)
            except self._torch.OutOfMemoryError:
                raise self._out_of_memory("lower --batch-size") from None
            except (ValueError, RuntimeError, IndexError, TypeError) as error:
                problem = f"failed on {batch[0].key} ({one_line(error)})"
                fix = "check --template and --processor-option"
                name = self._spec.checkpoint
                raise UnfinishedError(name, "", problem, fix, code="model_failed") from None

    def _generate(self, prompts: Sequence[str], images: Sequence[Image.Image]) -> list[Outcome]:
        texts = list(map(self._templated, prompts))
        is_chat = self._spec.template is None and self._processor.chat_template
        begins = self._processor.tokenizer.bos_token
        inputs = self._processor(
            images=[[image] for image in images] if is_chat else list(images),
            text=texts,
            padding=True,
            add_special_tokens=not (begins and texts[0].startswith(begins)),
            return_tensors="pt",
        ).to(self._device, self._model.dtype)
        made = self._model.generate(**inputs, **self._arguments(), return_dict_in_generate=True)
        asked, said = inputs["input_ids"], made.sequences
        if said.shape[1] >= asked.shape[1] and self._torch.equal(said[:, : asked.shape[1]], asked):
            said = said[:, asked.shape[1] :]
        replies = self._processor.batch_decode(said, skip_special_tokens=True)
        if not self._spec.with_confidence:
            return [Outcome(reply.strip()) for reply in replies]
        beams = getattr(made, "beam_indices", None)
        steps = self._model.compute_transition_scores(made.sequences, made.logits, beams, True)
        chosen = made.sequences[:, -steps.shape[1] :]
        rows = zip(replies, chosen.tolist(), steps.float().tolist(), strict=True)
        return [Outcome(row[0].strip(), self._confidence(*row)) for row in rows]

    def _confidence(self, reply: str, ids: Sequence[int], logs: Sequence[float]) -> float:
        tokenizer = self._processor.tokenizer
        special = set(tokenizer.all_special_ids)
        pairs = zip(ids, logs, strict=True)
        tokens = [(tokenizer.decode([token]), log) for token, log in pairs if token not in special]
        return answer_probability(reply, tokens)

    def _templated(self, prompt: str) -> str:
        if self._spec.template is not None:
            return self._spec.template.replace("{}", prompt)
        if not self._processor.chat_template:
            return prompt
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
        return str(self._processor.apply_chat_template([turn], add_generation_prompt=True))

    def _arguments(self) -> dict[str, object]:
        decoding = self._spec.decoding
        arguments: dict[str, object] = {
            "max_new_tokens": decoding.max_new_tokens,
            "min_new_tokens": decoding.min_new_tokens,
            "do_sample": decoding.temperature > 0,
            "num_beams": decoding.beams,
            "repetition_penalty": decoding.repetition_penalty,
            "output_logits": self._spec.with_confidence,
        }
        if decoding.temperature > 0:
            # Transformers' defaults, not the checkpoint's: Qwen's top_k of 1 would mean greedy.
            arguments |= {"temperature": decoding.temperature, "top_k": 50, "top_p": 1.0}
        if decoding.beams > 1:
            arguments["length_penalty"] = decoding.length_penalty
        return arguments

    def _out_of_memory(self, remedy: str) -> UnfinishedError:
        problem = f"ran out of memory on {self._device}"
        return UnfinishedError(self._spec.checkpoint, "", problem, remedy, code="out_of_memory")
