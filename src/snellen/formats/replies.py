"""A chat model's reply, less its hidden reasoning and its markup."""

from __future__ import annotations

import re

_HIDDEN = "think|thinking|thought|reasoning|reflection|scratchpad"
_BLOCKS = (  # what opens one, and what closes it
    (rf"<(?:{_HIDDEN})>", rf"</(?:{_HIDDEN})>"),
    (r"\[think\]", r"\[/think\]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    # OpenAI's harmony format; decoded without its special tokens, only `assistantfinal` is left.
    (r"<\|channel\|>analysis", r"<\|channel\|>final(?:<\|message\|>)?|assistantfinal"),
)
_OPENS, _CLOSES = (re.compile("|".join(marks), re.I) for marks in zip(*_BLOCKS, strict=True))
_MARKUP = (
    (re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]{0,200})\}"), r"\1"),
    (re.compile(r"\\boxed\{([^{}]{0,200})\}"), r"\nFinal answer: \1\n"),
    (re.compile(r"<answer>|<\|begin_of_box\|>", re.I), "\nFinal answer: "),
    (re.compile(r'"(?:final_)?(?:answer|count|choice)" ?: ?', re.I), "\nFinal answer: "),
    (re.compile(r"<!--.{0,2000}?-->|```\w{0,20}", re.S), "\n"),
    (re.compile(r"<[/|]?[A-Za-z_]{1,30}[/|]?>"), "\n"),
    (re.compile(r"~~[^~\n]{1,200}~~"), " "),
    (re.compile(r"^[ \t]{0,8}(?:#{1,6}|[-*•>]) +", re.M), ""),
    (re.compile(r"[*`$\"“”]|\\[()\[\]]|(?<![^\W_])_|_(?![^\W_])"), ""),
)


def without_reasoning(reply: str) -> str:
    """Drop think blocks.

    A closing tag without an opening one hides all before it, as some servers send only that.
    An opening tag that is never closed hides all after it: the model did not get to answer.
    """
    *blocks, last = _CLOSES.split(reply)
    visible = [_OPENS.split(block, 1)[0] for block in blocks if _OPENS.search(block)]
    return "\n".join([*visible, _OPENS.split(last, 1)[0]]).strip()


def plain_text(reply: str) -> str:
    """Drop Markdown, LaTeX, tags and quotation marks.

    What a box, an answer tag or a JSON field singles out follows the words ``Final answer:``.
    """
    if not reply.replace(" ", "").isalnum():
        for pattern, replacement in _MARKUP:
            reply = pattern.sub(replacement, reply)
    return reply.strip()
