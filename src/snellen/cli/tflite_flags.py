"""The flags of the original `run_eval`. Their order matters, so click does not parse them."""

from __future__ import annotations

import difflib
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from snellen.core.context import Context
from snellen.core.errors import InputError, bad_option, shown, some
from snellen.runners.backends.delegates import (
    ABSENT,
    ACCELERATORS,
    FULL_PRECISION,
    GPU,
    XNNPACK,
    Delegate,
    absent,
    external,
)

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_SWITCHES = ("use_xnnpack", "use_gpu", "use_nnapi", "use_hexagon", "use_coreml", "use_ynnpack")

FLAGS: dict[str, tuple[type, str]] = {
    "model_file": (str, "The .tflite file. Required."),
    "model_output_labels": (str, "A line for each class, background first. Required."),
    "ground_truth_images_path": (str, "The folder of images. Required."),
    "ground_truth_proto": (str, "The ground truth, binary or text. Without it there is no AP."),
    "output_file_path": (str, "Write a binary EvaluationStageMetrics here."),
    "debug_mode": (bool, "Print every detection."),
    "num_interpreter_threads": (int, "Threads of the interpreter and its delegates (default 1)."),
    "num_threads": (int, "The same, if num_interpreter_threads is not given."),
    "delegate": (str, "Apply this delegate first: xnnpack, gpu or npu."),
    "use_gpu": (bool, "Run on the GPU."),
    "gpu_precision_loss_allowed": (bool, "Let the GPU compute in float16 (default true)."),
    "use_xnnpack": (bool, "Apply XNNPACK here in the order (default: last), or never."),
    "external_delegate_path": (str, "Apply this delegate library here in the order."),
    "external_delegate_options": (str, "Its options, as key:value;key:value."),
    "warmup_runs": (int, "Untimed runs before the first image (default 3)."),
    "class_offset": (int, "Add this to the model's class index (default 1)."),
    "ground_truth_labels": (str, "A label file for the truth's ids: match classes by name."),
    "outputs": (str, "The role of each output, as in scores,boxes,count,classes."),
}
# These would change the numbers, and LiteRT's Python interpreter has no way to set them.
_UNAVAILABLE = {
    "xnnpack_force_fp16": bool,
    "xnnpack_runtime_flags": int,
    "stable_delegate_settings_file": str,
}
# These tune what LiteRT's Python package does not offer, or only shorten start-up.
_IDLE = {
    int: "max_delegated_partitions min_nodes_per_partition first_delegate_node_index "
    "last_delegate_node_index gpu_invoke_loop_times coreml_version",
    str: "delegate_serialize_dir delegate_serialize_token xnnpack_weight_cache_file_path "
    "gpu_backend gpu_wait_type nnapi_execution_preference nnapi_execution_priority "
    "nnapi_accelerator_name nnapi_support_library_path hexagon_lib_path",
    bool: "gpu_experimental_enable_quant "
    "gpu_inference_for_sustained_speed disable_nnapi_cpu nnapi_allow_fp16 "
    "nnapi_allow_dynamic_dimensions nnapi_use_burst_mode hexagon_profiling ynnpack_static_shape "
    "ynnpack_fast_math ynnpack_consistent_arithmetic ynnpack_no_excess_precision",
}
_IDLE_KINDS = {name: kind for kind, names in _IDLE.items() for name in names.split()}
_KINDS = (
    {name: kind for name, (kind, _) in FLAGS.items()}
    | dict.fromkeys(_SWITCHES, bool)
    | _UNAVAILABLE
    | _IDLE_KINDS
)


@dataclass(frozen=True, slots=True)
class Flags:
    """The values that were given, in the order of the command line."""

    given: dict[str, str | int]

    def text(self, name: str) -> str:
        """A flag's text; empty if it was not given."""
        return str(self.given.get(name, ""))

    def required(self, name: str) -> str:
        """A flag's text, which must not be empty."""
        if not self.text(name):
            raise _bad(name, "is missing", f"add --{name}=PATH")
        return self.text(name)

    def number(self, name: str, default: int, least: int) -> int:
        """A flag's whole number."""
        value = int(self.given.get(name, default))
        if value < least:
            raise _bad(name, f"cannot be {value}", f"give {least} or more")
        return value

    @property
    def threads(self) -> int:
        """-1 and 0 leave the choice to the runtime, which is one thread."""
        name = "num_interpreter_threads"
        return max(1, self.number(name if name in self.given else "num_threads", 1, least=-1))

    def delegates(self) -> tuple[Delegate, ...]:
        """``--delegate`` first, the others as they stand, and XNNPACK last unless it is named."""
        first = self.text("delegate").lower()
        if first in ABSENT:
            raise absent("--delegate", first)
        if first not in ("", XNNPACK, *ACCELERATORS):
            fix = "use xnnpack, gpu or npu, or give a library with --external_delegate_path"
            raise _bad("delegate", f"{shown(first)} is no delegate", fix)
        order = [Delegate(first)] if first else []
        for name, value in self.given.items():
            if name in _SWITCHES and value:
                if (delegate := name.removeprefix("use_")) in ABSENT:
                    raise absent(f"--{name}", delegate)
                order.append(Delegate(delegate))
            elif name == "external_delegate_path" and value:
                order.append(external(str(value), self.text("external_delegate_options")))
        if self.text("external_delegate_options"):
            self.required("external_delegate_path")
        if "use_xnnpack" not in self.given:
            order.append(Delegate(XNNPACK))
        if not self.given.get("gpu_precision_loss_allowed", True):
            order = [Delegate(GPU, FULL_PRECISION) if one.name == GPU else one for one in order]
        return tuple(dict.fromkeys(order))


def parse_flags(words: Sequence[str], context: Context) -> Flags:
    """Read ``--name=value``, ``--name value`` and bare booleans. Of repeats, the first wins."""
    given: dict[str, str | int] = {}
    rest = deque(words)
    while rest:
        word = rest.popleft()
        name, equals, text = word.removeprefix("--").partition("=")
        name = _known(word, name.replace("-", "_"))
        if not equals:
            text = _value_after(name, rest)
        value = _convert(name, text)
        if given.setdefault(name, value) != value:
            context.warn("repeated_flag", f"{word} was ignored: the first --{name} counts.")
    for name in _UNAVAILABLE:
        if given.get(name):
            problem = "cannot be set through LiteRT's Python interpreter"
            fix = "leave it out, or run the original run_eval and score its --debug_mode output"
            raise InputError(f"--{name}", "", problem, fix, code="no_delegate")
    if idle := [f"--{name}" for name in given if name in _IDLE_KINDS]:
        context.warn("idle_flags", f"These flags have no effect here: {some(idle, 10)}.")
    return Flags(given)


def _known(word: str, name: str) -> str:
    if word.startswith("--") and name in _KINDS:
        return name
    close = difflib.get_close_matches(name, _KINDS, n=1)
    fix = f"did you mean --{close[0]}?" if close else "write --name=value; --help lists the names"
    raise bad_option(word, "is not a flag of run-eval", fix)


def _value_after(name: str, rest: deque[str]) -> str:
    if rest and not rest[0].startswith("--"):
        return rest.popleft()
    if _KINDS[name] is bool:
        return "true"
    raise _bad(name, "has no value", f"write --{name}=VALUE")


def _convert(name: str, text: str) -> str | int:
    if _KINDS[name] is str:
        return text
    try:
        value = _BOOLEANS[text.lower()] if _KINDS[name] is bool else int(text)
    except (KeyError, ValueError):
        value = None
    if value is None or abs(value) >= 2**31:
        fix = "use true, false, 1 or 0" if _KINDS[name] is bool else "give a whole number"
        raise _bad(name, f"cannot be {shown(text)}", fix)
    return value


def _bad(name: str, problem: str, fix: str) -> InputError:
    return bad_option(f"--{name}", problem, fix)
