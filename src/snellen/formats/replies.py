"""A chat model's reply: without its hidden reasoning, its structure or its markup."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import islice, pairwise

VERSION = 1
"""Of `structured_answer`. Signatures hold it: raise it with any change that can alter an answer."""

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

# What a JSON field that holds the answer is called. An earlier name outranks a later one, and
# the last ones count only in an object that is the whole reply.
_FIELD_NAMES = (
    "final[ _-]?answer",
    "(?:short[ _-]?)?answer",
    "conclusion|final",
    "(?:selected[ _-]?)?(?:choice|option)",
    "solution|prediction|result|response|output",
)
# What accompanies an answer, and is no part of it.
_ASIDE = (
    "reason(?:s|ing)?|explanation|rationale|justification|analysis|evidence|thinking|thoughts?"
    "|steps|observations?|summary|caption|confidence(?:[ _-]?(?:score|level))?|certainty"
    "|probability|score|verdict|correct"
)
_TAG_NAMES = ("final[ _-]?answer", "answer", "conclusion|final", "solution|response|output")
_ANSWER_TAGS = [  # one that is never closed runs to the end
    re.compile(rf"{opens}(.*?)(?:{closes}|(?={opens})|\Z)", re.I | re.S)
    for opens, closes in (
        *((rf"<(?:{name})(?: [^<>]{{0,200}})?>", rf"</(?:{name}) ?>") for name in _TAG_NAMES),
        (r"(?-i:\[ANSWER\])", r"\[/answer\]"),
        (r"<\|begin_of_solution\|>", r"<\|end_of_solution\|>"),
        (r"<\|begin_of_box\|>", r"<\|end_of_box\|>"),
    )
]
_ASIDE_TAG = re.compile(rf"<({_ASIDE})>.*?(?:</\1>|\Z)", re.I | re.S)
_IS_ASIDE = re.compile(f"{_ASIDE}|question|alternatives", re.I).fullmatch
_JSON_START = re.compile(r'(?:\[\s*+)?\{\s*+"')
_MOST_OBJECTS = 20  # that are tried as JSON, so that a reply of many braces takes linear time
_MOST_LABELS = 1000
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_FENCE = re.compile(r"```\w{0,20}|</s>|<\|\w{1,30}\|>")
_LOOSE_FIELD = re.compile(
    r"""[{,]\s*+["']?(?:final[ _-]?)?answer["']?\s*+:\s*+"""
    r"""(?:"((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|\[([^\[\]]*+)\]|([^,{}\n"']++))""",
    re.I,
)
_LABEL = re.compile(
    rf"(?:^|(?<=[.,;|(]))[ \t#*-]{{0,12}}(?:((?:final )?answer|conclusion)|{_ASIDE})"
    r"\*{0,2} ?:\*{0,2}"
    rf"|^(?:#{{1,6}} |\*\*)(?:((?:final )?answer|conclusion)|{_ASIDE})\*{{0,2}}[ \t\r]*$",
    re.I | re.M,
)
_CONFIDENCE = re.compile(
    r"[,;|\s] {0,4}[(\[]?confidence(?: score| level)? ?[:=] ?[\w.]{1,12} ?%?[)\]]?\.?\Z", re.I
)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]{0,200}\}){1,200})\}")
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]{0,200})\}")
_MARKUP = (
    (_LATEX_TEXT, r"\1"),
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


def final_answer(reply: str) -> str:
    """The answer of a reply that has a structure, or else all of it but its think blocks."""
    answer = structured_answer(reply)
    return without_reasoning(reply) if answer is None else answer


def structured_answer(reply: str) -> str | None:
    """What tags, a JSON object, labelled fields or a box single out, or None if nothing does.

    ``<CONCLUSION>3</CONCLUSION>`` and ``{"answer": 3, "confidence": 0.9}`` both give ``3``. Of
    several answers the last counts. A structure that was cut off before its answer gives "".
    """
    if set(reply).isdisjoint("<[{:#*"):
        return None
    text, answer = without_reasoning(reply), None
    for read in (_in_tags, _in_json, _in_labelled_field, _in_box):  # each may hold the next
        if (found := read(text)) is not None:
            text = answer = found.strip()
    return answer


def _in_tags(text: str) -> str | None:
    answer = None
    for tag in _ANSWER_TAGS:
        if found := tag.findall(text):
            text = answer = next(filter(str.strip, reversed(found)), "")
    rest, asides = _ASIDE_TAG.subn("\n", text)
    return rest if asides else answer


def _in_json(text: str) -> str | None:
    if "{" not in text:
        return None
    bare, answer = _FENCE.sub("", text).strip(), None
    for value, is_whole in _json_values(bare):
        if is_whole:
            return _spelt(value)
        if isinstance(value, dict) and (name := _answer_name(value, _FIELD_NAMES[:-1])):
            answer = _spelt(value[name])
    if answer is not None:
        return answer
    # A Python dictionary, or JSON that is faulty or was cut off.
    if field := _LOOSE_FIELD.search(bare, bare.find("{")):
        said = "".join(field.groups("")).strip()
        return {"true": "yes", "false": "no", "null": ""}.get(said.lower(), said)
    first = re.match(r'\{\s*+"([^"]*)"', bare)
    return "" if first and _IS_ASIDE(first[1]) and not bare.endswith("}") else None


def _json_values(text: str) -> Iterator[tuple[object, bool]]:
    """Each outermost JSON object, or list of them, and whether it is the whole text."""
    end = 0
    for _ in range(_MOST_OBJECTS):
        start = _JSON_START.search(text, end)
        if start is None:
            return
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            if start.start() == 0:
                return  # what follows lies inside the broken object
            end = start.end()
        else:
            yield value, start.start() == 0 and end == len(text)


def _answer_name(fields: dict[str, object], names: tuple[str, ...]) -> str | None:
    keys = (key for name in names for key in fields if re.fullmatch(name, key, re.I))
    return next(keys, None)


def _spelt(value: object, depth: int = 5) -> str:
    """A JSON value as words. An object gives its answer, or else its fields but the asides."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list) and depth:
        return ", ".join(_spelt(item, depth - 1) for item in value) if value else "none"
    if not isinstance(value, dict) or not depth:
        return value.encode(errors="replace").decode() if isinstance(value, str) else ""
    named = _answer_name(value, _FIELD_NAMES)
    names = [named] if named else [name for name in value if not _IS_ASIDE(name)]
    if len(names) == 1:
        return _spelt(value[names[0]], depth - 1)
    return "\n".join(f"{_spelt(name)}: {_spelt(value[name], depth - 1)}" for name in names)


def _in_labelled_field(text: str) -> str | None:
    """``Answer: 3`` is a field only beside another, such as ``Explanation:``."""
    labels = list(islice(_LABEL.finditer(text), _MOST_LABELS))
    fields = [
        (label[label.lastindex].lower(), text[label.end() : after.start() if after else None])
        for label, after in pairwise([*labels, None])
        if label and label.lastindex
    ]
    if 0 < len(fields) < len(labels):
        answers = [said for name, said in fields if name != "conclusion"] or [fields[-1][1]]
        return answers[-1].strip(" \t\r\n,;|(")
    rest, stated = _CONFIDENCE.subn("", text)
    return rest.rstrip(",;|") if stated else None


def _in_box(text: str) -> str | None:
    boxes = _BOXED.findall(text)
    return _LATEX_TEXT.sub(r"\1", boxes[-1]) if boxes else None


def plain_text(reply: str) -> str:
    """Drop Markdown, LaTeX, tags and quotation marks.

    What a JSON field in the midst of prose singles out follows the words ``Final answer:``.
    """
    if not reply.replace(" ", "").isalnum():
        for pattern, replacement in _MARKUP:
            reply = pattern.sub(replacement, reply)
    return reply.strip()
