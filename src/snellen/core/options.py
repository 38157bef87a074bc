"""A benchmark's options, declared once for Python, the command line and a server's config."""

from __future__ import annotations

import dataclasses
import os
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import msgspec

from snellen.core.errors import bad_option, shown, suggest
from snellen.core.source import Source

T = TypeVar("T")
Signed = Literal["always", "changed", "never"]
_COMMANDS = ("score", "check", "diagnose")


@dataclass(frozen=True, slots=True)
class OptionSpec:
    """What `option` declared about one field."""

    name: str
    type: Any  # without `| None`
    default: object
    help: str
    signed: Signed
    commands: tuple[str, ...]
    metavar: str | None
    hosted: bool = True

    @property
    def flag(self) -> str:
        """The spelling on the command line."""
        return "--" + self.name.replace("_", "-")

    @property
    def choices(self) -> tuple[str, ...]:
        """The allowed values of a `Literal` option, or nothing."""
        return typing.get_args(self.type) if typing.get_origin(self.type) is Literal else ()


def option(
    default: T,
    help: str,
    *,
    signed: Signed = "changed",
    commands: tuple[str, ...] = _COMMANDS,
    metavar: str | None = None,
    hosted: bool = True,
) -> T:
    """Declare a field of an `Options` class.

    `signed` says when the option enters the signature. Results compare only if their signed
    options are equal, so sign what changes the rules of scoring, and use "never" for what only
    describes a file or a display. `commands` are those that offer the flag. A server's
    board may not set an option that is not `hosted`.

    The type may be bool, int, float, str, a Literal of strings, a tuple (comma-separated on the
    command line), `Source` (something to read) or `Path` (somewhere to write), each `| None`.
    """
    declared = {"help": help, "signed": signed, "commands": commands, "metavar": metavar}
    return dataclasses.field(default=default, metadata=declared | {"hosted": hosted})


@dataclass(frozen=True)
class Options:
    """Subclasses redeclare `protocol` as a Literal and add fields with `option`."""

    protocol: str | None = option(None, "The scoring rules.", signed="never")

    @classmethod
    def specs(cls) -> list[OptionSpec]:
        """Describe every option, in the order of declaration."""
        hints = typing.get_type_hints(cls)
        return [
            OptionSpec(field.name, _required(hints[field.name]), field.default, **field.metadata)
            for field in dataclasses.fields(cls)
        ]

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        """Build from keywords or text. None means the default; an unknown name is refused."""
        specs = {spec.name: spec for spec in cls.specs()}
        values: dict[str, Any] = {}
        for key, value in given.items():
            spec = specs.get(key.replace("-", "_"))
            if spec is None:
                raise bad_option(key, "is not an option here", suggest(key, specs))
            if value is not None:
                values[spec.name] = _convert(spec, value)
        return cls(**values)

    def signed(self) -> dict[str, str]:
        """The options that enter the signature, as text."""
        return {
            spec.name: _text(value)
            for spec in self.specs()
            for value in [getattr(self, spec.name)]
            if spec.signed == "always" or (spec.signed == "changed" and value != spec.default)
        }


@dataclass(frozen=True)
class SeenOnly(Options):
    """For a benchmark that can score a run on a part of its samples."""

    seen_only: bool = option(False, "Score only the samples that have predictions.")


def _required(hint: Any) -> Any:
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        (hint,) = (member for member in typing.get_args(hint) if member is not type(None))
    return hint


def _convert(spec: OptionSpec, value: object) -> object:
    if spec.type is Source:
        return Source.of(value, spec.name)
    if spec.type is Path and isinstance(value, str | os.PathLike):
        return Path(value)
    plain = value.tolist() if hasattr(value, "tolist") else value
    if typing.get_origin(spec.type) is tuple:
        if isinstance(plain, str):
            plain = [part.strip() for part in plain.split(",")]
        elif isinstance(plain, int | float):
            plain = [plain]
    try:
        return msgspec.convert(plain, spec.type, strict=False)
    except msgspec.ValidationError as error:
        fix = f"use one of {', '.join(spec.choices)}" if spec.choices else f"{error}. {spec.help}"
        problem = f"cannot be {shown(value)}"
        raise bad_option(spec.flag, problem, fix) from None


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
