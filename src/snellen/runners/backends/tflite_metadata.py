"""The metadata of a .tflite file: the archive at its end, and the flatbuffer inside it."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from snellen.core.errors import InputError, require
from snellen.core.source import Source
from snellen.formats.json import read_json
from snellen.formats.text import read_text
from snellen.formats.tree import open_tree
from snellen.runners.backends.card import ModelCard, from_ultralytics, printed_value

_NORMALIZATION = 1  # in the union ProcessUnitOptions of TFLite's metadata_schema.fbs


def read_card(path: Path, content: bytes, *, float_input: bool) -> ModelCard:
    """Read what is there. Metadata that is damaged says nothing, as the runtime ignores it too."""
    card = ModelCard()
    with suppress(InputError):
        card = _from_archive(path, content)
    if float_input:  # an integer input takes pixels as they are
        with suppress(struct.error, TypeError, ValueError, IndexError, StopIteration):
            mean, std = _normalisation(content)
            if {len(mean), len(std)} <= {1, 3} and min(std) > 0:
                card = replace(card, mean=mean, std=std)
    return card


def _from_archive(path: Path, content: bytes) -> ModelCard:
    """Model Maker packs a label file. Ultralytics packs a dict: as JSON, or earlier as printed."""
    with open_tree(Source(str(path), data=content)) as tree:
        names = [name for name in tree.names if name.endswith((".txt", ".json"))]
        for name in names:
            file = tree.file(name)
            value = read_json(file) if name.endswith(".json") else printed_value(read_text(file))
            if isinstance(value, Mapping) and "names" in value:
                return from_ultralytics(path, value)
        return ModelCard(tree.only(names, "the labels"))


def _normalisation(content: bytes) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The first input's mean and std. The numbers below are the places of fields in the schema."""
    flatbuffers = require("flatbuffers", "tflite")
    model = require("ai_edge_litert.schema_py_generated", "tflite").Model.GetRootAs(content)
    entries = map(model.Metadata, range(model.MetadataLength()))
    entry = next(one for one in entries if one.Name() == b"TFLITE_METADATA")
    data = bytes(model.Buffers(entry.Buffer()).DataAsNumpy())

    def table(reference: int) -> Any:
        return flatbuffers.Table(data, reference + struct.unpack_from("<I", data, reference)[0])

    def items(owner: Any, field: int) -> range:
        """Where each item of a vector lies. All that are read here take four bytes."""
        if not (at := owner.Offset(4 + 2 * field)):
            return range(0)
        return range(owner.Vector(at), owner.Vector(at) + 4 * owner.VectorLen(at), 4)

    subgraph = table(items(table(0), 3)[0])
    units = map(table, items(table(items(subgraph, 2)[0]), 4))
    unit = next(one for one in units if data[one.Pos + one.Offset(4)] == _NORMALIZATION)
    options = table(unit.Pos + unit.Offset(6))
    mean, std = (
        tuple(struct.unpack_from("<f", data, at)[0] for at in items(options, field))
        for field in (0, 1)
    )
    return mean, std
