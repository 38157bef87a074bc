"""Which kernels run the model. A delegate that cannot be had is refused, never skipped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from snellen.core.errors import InputError, bad_option, shown

XNNPACK = "xnnpack"
REFERENCE = "reference"  # not a delegate, but the runtime's slow, plain kernels
GPU = "gpu"
ACCELERATORS = (GPU, "npu")  # these go through `CompiledModel`
ABSENT = {
    "nnapi": "NNAPI",
    "hexagon": "Hexagon",
    "coreml": "Core ML",
    "ynnpack": "YNNPACK",
}
FULL_PRECISION = (("precision", "fp32"),)  # the options of a GPU that must not use float16
_LIBRARY_SUFFIXES = {".so", ".dylib", ".dll"}


@dataclass(frozen=True, slots=True)
class Delegate:
    """`XNNPACK`, `REFERENCE`, one of `ACCELERATORS` or an external library, with its options."""

    name: str
    options: tuple[tuple[str, str], ...] = ()

    @property
    def is_external(self) -> bool:
        """Whether `name` is a shared library."""
        return self.name not in (XNNPACK, REFERENCE, *ACCELERATORS)

    def __str__(self) -> str:
        options = ";".join(map(":".join, self.options))
        return f"{self.name} ({options})" if options else self.name


def parse_delegates(names: Sequence[str], options: str = "") -> tuple[Delegate, ...]:
    """Read ``--delegate`` values, in order. No value means XNNPACK, as in the runtime."""
    folded = [name.lower() for name in names]
    if len(set(folded)) < len(folded) or (len(folded) > 1 and {"none", REFERENCE} & set(folded)):
        fix = "name each delegate once; none and reference stand alone"
        raise bad_option("--delegate", f"cannot be {', '.join(names)}", fix)
    chosen = tuple(_parse(name, options) for name in names or [XNNPACK] if name.lower() != "none")
    if options and not any(delegate.options for delegate in chosen):
        fix = "also give --delegate with gpu or with a library's path"
        raise bad_option("--delegate-options", "is for the GPU or a delegate library", fix)
    return chosen


def _parse(name: str, options: str) -> Delegate:
    if name.lower() == GPU and options:
        if parse_pairs(GPU, options) != FULL_PRECISION:
            raise bad_option(GPU, f"has no option {shown(options)}", "its one is precision:fp32")
        return Delegate(GPU, FULL_PRECISION)
    if name.lower() in (XNNPACK, REFERENCE, *ACCELERATORS):
        return Delegate(name.lower())
    if name.lower() in ABSENT:
        raise absent("--delegate", name.lower())
    if _LIBRARY_SUFFIXES & set(Path(name).suffixes) or Path(name).is_file():
        return external(name, options)
    fix = "use xnnpack, gpu, npu, none, reference, or the path of a delegate library"
    raise bad_option("--delegate", f"{shown(name)} is no delegate", fix)


def external(library: str, options: str) -> Delegate:
    """A delegate library, with its options."""
    path = str(Path(library).absolute()) if Path(library).is_file() else library  # or on the system
    return Delegate(path, parse_pairs(library, options))


def parse_pairs(owner: str, options: str) -> tuple[tuple[str, str], ...]:
    """Read options written ``key:value;key:value``."""
    pairs = [part.partition(":") for part in options.split(";") if part.strip()]
    for key, colon, _ in pairs:
        if not (key.strip() and colon):
            problem, fix = f"has the option {shown(key + colon)}", "write key:value;key:value"
            raise bad_option(owner, problem, fix)
    return tuple((key.strip(), value.strip()) for key, _, value in pairs)


def absent(flag: str, name: str) -> InputError:
    """Refuse one of the `ABSENT` delegates."""
    problem = f"the {ABSENT[name]} delegate ({name}) is not in LiteRT's Python package"
    fix = (
        "load it as an external delegate library; or run the original run_eval on the device "
        "with --debug_mode=true, and give its output to `snellen score coco`"
    )
    return InputError(flag, "", problem, fix, code="no_delegate")
