"""A model behind an OpenAI-compatible chat endpoint."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from snellen.clients.chat import ChatClient, Endpoint, Reply
from snellen.clients.chat_errors import ChatError
from snellen.clients.fan_out import fan_out
from snellen.core.errors import InputError
from snellen.core.source import Source
from snellen.formats.files import read_bytes
from snellen.formats.images import open_image
from snellen.runners.vlm.confidence import answer_probability
from snellen.runners.vlm.requests import Decoding, Deliver, ImageQuestion, Outcome

_SENT_AS_THEY_ARE = ("PNG", "JPEG")  # local servers built on llama.cpp decode no WebP


@dataclass(frozen=True, slots=True)
class RemoteModel:
    """An `Answerer` that sends each image with its question. Each worker reads its own key."""

    endpoint: Endpoint
    decoding: Decoding
    with_confidence: bool = False
    concurrency: int = 4

    @property
    def batch_size(self) -> int:
        return 4 * self.concurrency

    def settings(self) -> Mapping[str, object]:
        return {"model": self.endpoint.model, "endpoint": self.endpoint.address, **self._sampling()}

    def _sampling(self) -> dict[str, object]:
        return {
            "max_tokens": self.decoding.max_new_tokens,
            "temperature": self.decoding.temperature,
            "seed": self.decoding.seed,
            **({"logprobs": True} if self.with_confidence else {}),
        }

    def answer(self, requests: Sequence[ImageQuestion], deliver: Deliver) -> None:
        with closing(ChatClient(self.endpoint, self._sampling())) as client:

            def work(request: ImageQuestion) -> None:
                deliver(request.key, _ask(client, request))

            fan_out(client, work, requests, self.concurrency)


def _ask(client: ChatClient, request: ImageQuestion) -> Outcome:
    try:
        image = {"type": "image_url", "image_url": {"url": _data_url(request.image)}}
    except InputError as error:
        return Outcome.of_bad_image(error)
    content = [image, {"type": "text", "text": request.prompt}]
    try:
        return _outcome(client.complete([{"role": "user", "content": content}]))
    except ChatError as error:
        if error.cause == "passing":
            raise
        reason = f"the endpoint refused it ({error})" if error.refusal else str(error)
        return Outcome(None, error=reason)


def _outcome(reply: Reply) -> Outcome:
    """A refusal in words is the model's answer, and so is text that reached the limit."""
    if text := (reply.text or reply.refusal or "").strip():
        chance = answer_probability(text, reply.tokens) if reply.tokens else None
        refused = tuple(name for name in ("temperature", "seed") if name not in reply.settings)
        return Outcome(text, chance, refused=refused)
    if reply.finish_reason == "length":
        return Outcome(None, error="the reply was cut off before any text; raise --max-new-tokens")
    return Outcome(None, error=f"the reply was empty (finish_reason {reply.finish_reason})")


def _data_url(source: Source) -> str:
    data = read_bytes(source)
    image = open_image(Source(source.name, data=data))
    kind = image.format or ""
    if kind not in _SENT_AS_THEY_ARE:
        converted = io.BytesIO()
        image.convert("RGB").save(converted, "PNG")
        data, kind = converted.getvalue(), "PNG"
    return f"data:image/{kind.lower()};base64,{base64.b64encode(data).decode()}"
