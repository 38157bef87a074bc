"""A language model as the judge: each verdict comes from the cache or the endpoint."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from contextlib import closing

from snellen.benchmarks.benchlmm import rubric
from snellen.benchmarks.benchlmm.judge_cache import (
    CachedVerdict,
    JudgeCache,
    cache_key,
    default_path,
    open_cache,
)
from snellen.benchmarks.benchlmm.options import JudgeOptions
from snellen.benchmarks.benchlmm.verdict import Case, Verdict, unsure
from snellen.clients.chat import ChatClient, Endpoint, Reply, base_url
from snellen.clients.chat_errors import ChatError
from snellen.clients.fan_out import SampleFailures, fan_out, with_remainder
from snellen.core.context import Context
from snellen.core.errors import UnfinishedError, counted, shown, some
from snellen.formats.json import encode_json

_ASKS = 2  # a reply that is no verdict gets one reminder of the form
_UNEXPLAINED_SHARE = 0.1  # with more failures that no filter explains, the judge is at fault
_UNFINISHED = {
    "length": "the reply was cut off; raise --judge-max-tokens",
    "tool_calls": "the reply was a call to a tool",
    "function_call": "the reply was a call to a tool",
}


def ask_judge(
    cases: Sequence[Case], options: JudgeOptions, context: Context
) -> dict[Case, Verdict]:
    """Get a verdict on every case, or raise `UnfinishedError` with what is left.

    The few cases that the endpoint will not judge are undecided, and are asked again next time.
    """
    url = base_url(options.judge_url, "--judge-url")
    endpoint = Endpoint(
        str(options.judge), url, options.judge_key_env, options.judge_timeout, options.judge_retries
    )
    settings = {"temperature": 0, "seed": 0, "max_tokens": options.judge_max_tokens}
    path = options.judge_cache or default_path()
    with open_cache(path) as cache:
        session = _Session(endpoint, settings, cache, cases)
        waiting = session.waiting()
        try:
            session.ask(waiting, options.judge_concurrency, context)
        except UnfinishedError as error:
            left, total = len(session.waiting()), len(session.requests)
            remainder = (
                f"There is no score yet. Verdicts left: {left:,} of {total:,}; "
                f"the others are kept in {path}"
            )
            raise with_remainder(error, remainder) from None
    session.report(len(waiting), context)
    return session.verdicts()


class _Session:
    def __init__(
        self,
        endpoint: Endpoint,
        settings: Mapping[str, object],
        cache: JudgeCache,
        cases: Sequence[Case],
    ) -> None:
        self._endpoint, self._settings, self._cache = endpoint, settings, cache
        self._judge = f"{endpoint.model} at {endpoint.address}"
        # A reply that was not cut off does not depend on the limit, so raising it costs nothing.
        decisive = {name: value for name, value in settings.items() if name != "max_tokens"}
        self._keys = {c: cache_key(self._judge, rubric.messages(c), decisive) for c in cases}
        self.requests = {key: case for case, key in self._keys.items()}
        self._unjudged: dict[str, ChatError] = {}
        self._entries = {
            key: entry
            for key, case in self.requests.items()
            if (entry := cache.get(key)) and rubric.read_verdict(case, entry.reply)
        }

    def waiting(self) -> list[str]:
        return [key for key in self.requests if key not in self._entries]

    def ask(self, keys: Sequence[str], concurrency: int, context: Context) -> None:
        if not keys:
            return
        counting, total = threading.Lock(), len(self.requests)
        # Of a single request, a failure says nothing about the judge.
        failures = SampleFailures(self._endpoint.address, total, "requests_failed", least=2)
        with (
            closing(ChatClient(self._endpoint, self._settings)) as client,
            context.progress("Judging", len(keys)) as advance,
        ):

            def work(key: str) -> None:
                try:
                    entry = _ask_one(client, self.requests[key])
                except ChatError as error:
                    if error.cause == "passing":
                        raise
                    self._unjudged[key] = error
                    failures.add(str(error), any_success=bool(self._entries))
                else:
                    self._cache.put(key, self._judge, entry)
                    self._entries[key] = entry
                with counting:
                    advance(1)

            fan_out(client, work, keys, concurrency)
        unexplained = sum(error.cause != "filtered" for error in self._unjudged.values())
        if unexplained > _UNEXPLAINED_SHARE * total:
            raise failures.error()

    def verdicts(self) -> dict[Case, Verdict]:
        found = {
            case: unsure(f"no verdict: {self._unjudged[key]}")
            if key in self._unjudged
            else rubric.read_verdict(case, self._entries[key].reply)
            for case, key in self._keys.items()
        }
        return {case: verdict for case, verdict in found.items() if verdict}

    def report(self, asked: int, context: Context) -> None:
        models = sorted({entry.model for entry in self._entries.values()})
        settings = sorted({entry.settings for entry in self._entries.values()})
        context.provenance["judge"] = {
            "model": self._endpoint.model,
            "endpoint": self._endpoint.address,
            "answered_as": models,
            "settings": settings,
            "verdicts": len(self._entries),
            "from_cache": len(self.requests) - asked,
        }
        if self._unjudged:
            context.warn(
                "judge_declined",
                f"The judge gave no verdict on {counted(len(self._unjudged), 'answer')} "
                f"({some(dict.fromkeys(map(str, self._unjudged.values())), 2)}). Such an answer is "
                "undecided and counts 0. The same command asks about only these again.",
            )
        if len(models) > 1:
            message = f"The verdicts come from several versions of the judge: {some(models)}."
            context.warn("judge_changed", message)
        if any('"temperature"' not in one for one in settings):
            context.warn(
                "judge_temperature",
                f"{self._endpoint.model} refused temperature 0 and judged at its default, so new "
                "verdicts could differ from the cached ones.",
            )


def _ask_one(client: ChatClient, case: Case) -> CachedVerdict:
    messages = rubric.messages(case)
    for _ in range(_ASKS):
        reply = client.complete(messages)
        text = reply.text or ""
        if reply.finish_reason not in _UNFINISHED and rubric.read_verdict(case, text):
            return CachedVerdict(reply.model, encode_json(reply.settings).decode(), text)
        messages = [*messages, *rubric.reminder(case, text)]
    # A cut-off reply is mended by an option, so the run must not finish without it.
    raise ChatError(_complaint(reply), "passing" if reply.finish_reason == "length" else "sample")


def _complaint(reply: Reply) -> str:
    if reply.finish_reason in _UNFINISHED:
        return _UNFINISHED[reply.finish_reason]
    if not reply.text:
        return f"the judge refused: {shown(reply.refusal)}" if reply.refusal else "an empty reply"
    return f"the reply {shown(reply.text)} is not a verdict"
