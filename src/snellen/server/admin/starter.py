"""Starter configs. A benchmark's published rules are a TOML file in ``presets``, and no more."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from pathlib import Path

from snellen.core.errors import InputError
from snellen.formats.atomic import write_text

_FOLDER = Path(__file__).with_name("presets")
EXAMPLE_SEED = "a long secret of yours"  # it stands in the presets and in earlier manuals


def preset_names() -> list[str]:
    """The benchmarks that have a preset."""
    return sorted(path.stem for path in _FOLDER.glob("[!_]*.toml"))


def preset(name: str) -> str:
    """The text of a preset's boards."""
    return (_FOLDER / f"{name}.toml").read_text(encoding="utf-8")


def write_starter(path: Path, presets: Sequence[str]) -> None:
    """Write a new config with the presets' boards, or with one board that shows every key."""
    if path.exists():
        fix = "give the new config another name"
        raise InputError(path, "", "exists already", fix, code="output_exists")
    text = "\n".join(map(preset, ["_server", *(dict.fromkeys(presets) or ["_board"])]))
    write_text(path, text.replace(EXAMPLE_SEED, secrets.token_hex(16)))
