"""The text that TFLite's ``run_eval --debug_mode=true`` prints, as saved from a phone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from snellen.core.errors import Faults, InputError, bad_option, counted, shown
from snellen.core.source import Source
from snellen.datasets.options import FileOptions
from snellen.datasets.records import Instances, Results, TfliteBoxes
from snellen.formats.text import read_utf8
from snellen.formats.values import as_finite, as_int

_RULE = "=" * 54
_SIDES = ("Left", "Top", "Right", "Bottom")
_FIELDS = ("Score", "Class-ID", *(f"Normalized {side}" for side in _SIDES))
_LARGEST = float(np.finfo(np.float32).max)
_PREFIX = re.compile(
    r"""(?: [\d\-:.+\ ]{0,60}                     # logcat's date, time, process and thread
            [VDIWEF][\ /] (?P<tag>[^\s:(]{1,60})  # its level and tag
            \ *(?:\(\ *\d+\))?:\ ?
        )?
        (?:\d[\d\-:.\ ]{0,40}[IWE]\ \S+:\d+\]\ )? # TensorFlow's logger, in early releases
        (?:INFO:\ ?)?""",
    re.VERBOSE,
)
_OURS = re.compile(r"Object \[\d+\]|Num evaluation runs: \d+|" + _RULE)
_LATENCY = re.compile(r"(Preprocessing|Inference) latency: avg=(\S+)\(us\), std_dev=(\d+)\(us\)")
_DELEGATE = re.compile(
    r"Created TensorFlow Lite (?:delegate for (\w+)|(\w+) delegate)|\b(\w+) delegate created"
)
_SAVE_AGAIN = "run again with --debug_mode=true, and save all of the standard output"


def recognise(head: str) -> bool:
    """Whether a file that starts with this text is the output of ``run_eval``."""
    if re.match(r'\s*(\{|\[\s*[\[{"\]])', head):
        return False
    messages = (message for _, _, message in _messages(head))
    return any(_OURS.fullmatch(one) or one.startswith("Image: ") for one in messages)


def read(source: Source, options: FileOptions, faults: Faults) -> Results:
    """Read a saved run, or take a loaded one."""
    if options.box_format or options.iou_type not in (None, "bbox"):
        flag = "--box-format" if options.box_format else "--iou-type"
        raise bad_option(flag, f"does not apply to {source}, a TFLite run", "drop it")
    run, provenance = (source.value, {}) if source.is_loaded else read_debug_log(source)
    found = Instances(run.image, run.class_id, run.corners.astype(float), run.score.astype(float))
    return Results(found, lambda row: run.names[run.image[row]], "xyxy", run.names, provenance)


def read_debug_log(source: Source) -> tuple[TfliteBoxes, dict[str, object]]:
    """Read a whole run's detections, and its provenance: latencies and the delegates named."""
    text = read_utf8(source).decode(errors="replace")  # other programs' lines may hold anything
    lines = list(_messages(text))
    tag = next((tag for _, tag, message in lines if _OURS.fullmatch(message)), None)
    log = _Log(source)
    for number, line_tag, message in lines:
        if line_tag == tag:
            log.read(number, message)
    return log.boxes(), _provenance(text)


def format_image(
    name: str, class_id: NDArray[np.int64], corners: NDArray[np.float32], score: NDArray[np.float32]
) -> str:
    """The debug text of one image. `corners` are left, top, right and bottom."""
    lines = [f"Image: {name}\n"]
    for row, (left, top, right, bottom) in enumerate(corners.tolist()):
        lines += [
            f"Object [{row}]",
            f"  Score: {score[row]:g}",
            f"  Class-ID: {class_id[row]}",
            "  Bounding Box:",
            f"    Normalized Top: {top:g}",
            f"    Normalized Bottom: {bottom:g}",
            f"    Normalized Left: {left:g}",
            f"    Normalized Right: {right:g}",
        ]
    return "".join(f"INFO: {line}\n" for line in [*lines, f"{_RULE}\n"])


def _messages(text: str) -> Iterator[tuple[int, str | None, str]]:
    """Each line's number, its logcat tag if it has one, and what follows the prefixes."""
    for number, line in enumerate(re.split(r"\r*\n|\r", text), 1):
        if prefix := _PREFIX.match(line):
            yield number, prefix["tag"], line[prefix.end() :].strip()


@dataclass(slots=True)
class _Log:
    """Follows the text line by line, and refuses any sign of a lost line."""

    source: Source
    counts: dict[str, int] = field(default_factory=dict)  # objects by image, in order
    rows: list[list[float]] = field(default_factory=list)  # a value for each of _FIELDS
    image: str | None = None  # whose block is open
    values: dict[str, float] | None = None  # of the object that is open
    runs: int | None = None  # what the summary says
    line: int = 0

    def read(self, line: int, message: str) -> None:
        self.line = line
        key, _, value = message.partition(": ")
        if key == "Image":
            self._open_image(value)
        elif key in _FIELDS:
            self._set(key, value)
        elif key == "Num evaluation runs":
            self.runs = as_int(value)
        elif message == _RULE and self.image is not None:
            self._close_object()
            self.image = None
        elif numbered := re.fullmatch(r"Object \[(\d{1,9})\]", message):
            self._close_object()
            if self.image is None or int(numbered[1]) != self.counts[self.image]:
                raise self._fault(f"{message} is out of place, so lines are missing before it")
            self.counts[self.image] += 1
            self.values = {}

    def boxes(self) -> TfliteBoxes:
        if self.runs is None or self.image is not None:
            raise self._fault("the log is cut short: it ends before `Num evaluation runs`")
        if self.runs != len(self.counts) or not self.counts:
            listed = counted(len(self.counts), "image")
            problem = f"lists the detections of {listed}, but its summary counts {self.runs:,}"
            raise InputError(self.source, "", problem, _SAVE_AGAIN, code="bad_log")
        rows = np.array(self.rows, np.float64).reshape(-1, len(_FIELDS))
        return TfliteBoxes(
            names=list(self.counts),
            ids=[None] * len(self.counts),
            image=np.arange(len(self.counts), dtype=np.int32).repeat(list(self.counts.values())),
            class_id=rows[:, 1].astype(np.int64),
            corners=rows[:, 2:].astype(np.float32),
            score=rows[:, 0].astype(np.float32),
        )

    def _open_image(self, name: str) -> None:
        if self.image is not None:
            raise self._fault(
                f"the block of {shown(self.image)} does not end, so lines are missing"
            )
        if name in self.counts or self.runs is not None:
            raise self._fault("a second run starts here", "keep one run in a file")
        self.image, self.counts[name] = name, 0

    def _set(self, key: str, text: str) -> None:
        if self.values is None or key in self.values:
            raise self._fault(f"{key} is out of place, so lines are missing before it")
        value = as_int(text) if key == "Class-ID" else as_finite(text)
        if value is None or abs(value) > (2**31 if key == "Class-ID" else _LARGEST):
            fix = "check the model and its delegate, which gave this value"
            raise self._fault(f"{key} is {shown(text)}, not a usable number", fix)
        self.values[key] = value

    def _close_object(self) -> None:
        if self.values is None:
            return
        if missing := [key for key in _FIELDS if key not in self.values]:
            raise self._fault(f"the object before this line has no {missing[0]}")
        self.rows.append([self.values[key] for key in _FIELDS])
        self.values = None

    def _fault(self, problem: str, fix: str = _SAVE_AGAIN) -> InputError:
        where = f"line {self.line}" if self.line else ""
        return InputError(self.source, where, problem, fix, code="bad_log")


def _provenance(text: str) -> dict[str, object]:
    latency = {
        stage.lower(): statistics
        for stage, *microseconds in _LATENCY.findall(text)
        if (statistics := _milliseconds(stage, microseconds))
    }
    delegates = dict.fromkeys("".join(groups).lower() for groups in _DELEGATE.findall(text))
    found = {"latency_ms": latency, "delegates": list(delegates)}
    return {name: value for name, value in found.items() if value}


def _milliseconds(stage: str, microseconds: Sequence[str]) -> dict[str, float]:
    mean, std = map(as_finite, microseconds)
    if stage == "Preprocessing" and not std:
        std = None  # the original prints 0 here without measuring it
    return {name: us / 1000 for name, us in (("mean", mean), ("std", std)) if us is not None}
