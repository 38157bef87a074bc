"""A language model in this process, which picks one of a few replies and so cannot ramble."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from snellen.clients.checkpoints import NO_CODE, choose_device, load_weights, quiet_transformers
from snellen.core.errors import InputError, UnfinishedError, one_line, require


class TextModel:
    """A causal or an encoder-decoder checkpoint, with its chat template if it has one."""

    def __init__(self, checkpoint: str, device: str | None, device_flag: str) -> None:
        self._name, self._torch = checkpoint, require("torch", "vlm")
        transformers = quiet_transformers("vlm")
        self._device = choose_device(self._torch, device, device_flag)
        try:
            config = transformers.AutoConfig.from_pretrained(checkpoint, **NO_CODE)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint, **NO_CODE)
            task = "Seq2SeqLM" if config.is_encoder_decoder else "CausalLM"
            kind = getattr(transformers, f"AutoModelFor{task}")
            dtype = "float32" if self._device.type == "cpu" else "auto"
            self._model = load_weights(kind, checkpoint, dtype, self._device)
        except self._torch.OutOfMemoryError:
            raise self._unfinished(f"does not fit on {self._device}") from None
        except MemoryError:
            raise
        except Exception as error:  # Transformers and the Hub raise many kinds
            problem = f"cannot be loaded as a language model ({one_line(error)})"
            fix = "give the name or the folder of an instruction-tuned Transformers checkpoint"
            raise InputError(checkpoint, "", problem, fix, code="bad_model") from None
        positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._longest = positions or self._tokenizer.model_max_length

    def choose(self, prompt: str, replies: Sequence[Sequence[str]]) -> int | None:
        """Which reply the model is likeliest to start with, or None if the prompt is too long.

        Each reply has several spellings, such as ``yes`` and ``Yes``, whose chances are added.
        """
        ids = self._encoded(prompt)
        if len(ids) > self._longest:
            return None
        try:
            with self._torch.inference_mode():
                logits = self._next_logits(self._torch.tensor([ids], device=self._device))
        except (RuntimeError, ValueError, TypeError, IndexError) as error:
            raise self._unfinished(f"failed on {self._device} ({one_line(error)})") from None
        chances = self._torch.stack([logits[self._starts(one)].logsumexp(0) for one in replies])
        if chances.isnan().any():
            raise self._unfinished(f"gave NaN on {self._device}")
        return int(chances.argmax())

    def _encoded(self, prompt: str) -> list[int]:
        tokenizer = self._tokenizer
        for token in tokenizer.get_added_vocab():  # so that no text can end its own turn
            prompt = prompt.replace(token, " ") if token.strip() else prompt
        if not tokenizer.chat_template:
            return list(tokenizer.encode(prompt))
        turn = [{"role": "user", "content": prompt}]
        options = {"add_generation_prompt": True, "enable_thinking": False, "tokenize": False}
        text = tokenizer.apply_chat_template(turn, **options)
        return list(tokenizer.encode(text, add_special_tokens=False))

    def _next_logits(self, ids: Any) -> Any:
        made = self._model.generate(
            ids,
            attention_mask=self._torch.ones_like(ids),
            max_new_tokens=1,
            do_sample=False,
            num_beams=1,
            output_logits=True,
            return_dict_in_generate=True,
        )
        return made.logits[0][0].float()

    def _starts(self, spellings: Sequence[str]) -> list[int]:
        """The first token of each spelling, with and without a space before it."""
        tokenizer, starts = self._tokenizer, set()
        for text in (space + one for one in spellings for space in ("", " ")):
            ids = tokenizer.encode(text, add_special_tokens=False)
            starts.add(next((one for one in ids if tokenizer.decode([one]).strip()), ids[0]))
        return sorted(starts)

    def _unfinished(self, problem: str) -> UnfinishedError:
        fix = "choose another device or checkpoint; the work so far is kept"
        return UnfinishedError(self._name, "", problem, fix, code="model_failed")
