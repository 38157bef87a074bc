"""The flags that say how a detector is run, for every command that runs one."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from snellen.cli.per_benchmark import click_option
from snellen.core.errors import InputError
from snellen.core.options import OptionSpec
from snellen.runners.detection.options import DetectorOptions, PerChannel

_SPECS = [spec for spec in DetectorOptions.specs() if spec.name != "protocol"]
_NUMBERS = {int: int, float: float, PerChannel: lambda text: tuple(map(float, text.split(",")))}
_SWITCHES = {"letterbox": "--letterbox/--stretch", "exif": "--exif/--no-exif"}


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command's function, which gets them as `options: DetectorOptions`."""

    @wraps(command)
    def call(*arguments: Any, **given: Any) -> None:
        try:
            options = DetectorOptions.parse({spec.name: given.pop(spec.name) for spec in _SPECS})
        except InputError as error:
            raise click.UsageError(str(error)) from None
        command(*arguments, options=options, **given)

    return model_flags(call)


def model_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags to a command's function, which gets each as a keyword."""
    for spec in reversed(_SPECS):
        command = _flag(spec)(command)
    return command


def _flag(spec: OptionSpec) -> Callable[[Any], Any]:
    if spec.name == "delegate":
        return click.option(spec.flag, multiple=True, metavar="NAME", help=spec.help)
    if spec.type is bool:
        flags = _SWITCHES.get(spec.name, spec.flag)
        return click.option(flags, is_flag=True, default=None, help=spec.help)
    kind, metavar = _NUMBERS.get(spec.type, str), click_option(spec).metavar
    return click.option(spec.flag, type=kind, metavar=metavar, help=spec.help)
