"""What was measured, in a form that tells whether two numbers can be compared."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

TIE_ORDER = "tie_order"
"""An option for an order of the truth that breaks ties. It is signed only where ties mattered,
so a result without it compares with any other."""

STRUCTURED = "structured"
"""An option for the way in which answers are taken out of JSON or tags. Likewise, it is signed
only where a model's replies had such a structure."""


@dataclass(frozen=True, slots=True)
class Setup:
    """The rules and the truth. Evidence merges, and results compare, only under equal setups."""

    benchmark: str
    protocol: str
    options: Mapping[str, str]  # the signed ones
    truth: str  # from `fingerprint`

    def differences(self, other: Setup) -> list[str]:
        """Name each way in which `other` differs, as ``protocol (coco against tflite)``."""
        if self.benchmark != other.benchmark:
            return [f"benchmark ({self.benchmark} against {other.benchmark})"]
        if self.protocol != other.protocol:  # its options and fingerprint follow from it
            return [f"protocol ({self.protocol} against {other.protocol})"]
        ours, theirs = self._fields(), other._fields()
        for name in (TIE_ORDER, STRUCTURED):
            if (name in self.options) != (name in other.options):
                ours[name.replace("_", "-")] = theirs[name.replace("_", "-")] = ""
        return [
            f"{name} ({ours.get(name, 'the default')} against {theirs.get(name, 'the default')})"
            for name in ours | theirs
            if ours.get(name) != theirs.get(name)
        ]

    def signature(self, samples: int, version: str) -> str:
        """The line to print beside a score."""
        fields = self._fields() | {"n": str(samples), "snellen": version}
        return "|".join([self.benchmark, *(f"{name}:{value}" for name, value in fields.items())])

    def _fields(self) -> dict[str, str]:
        options = {name.replace("_", "-"): value for name, value in sorted(self.options.items())}
        return {"protocol": self.protocol, **options, "truth": self.truth}


def fingerprint(*parts: NDArray[Any] | bytes | object) -> str:
    """Hash parsed content, so that the same labels give the same value however they were saved.

    Parts are arrays, bytes or anything that JSON can hold. The width of an array's integers or
    strings does not count. Stored results hold these values, so the method must not change.
    """
    digest = hashlib.sha256()
    for part in parts:
        data = _canonical(part)
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()[:12]


def _canonical(part: object) -> bytes:
    if isinstance(part, bytes):
        return part
    if isinstance(part, np.ndarray):
        if part.dtype.kind in "biuf":
            return part.astype("<f8" if part.dtype.kind == "f" else "<i8", copy=False).tobytes()
        part = part.tolist()
    return msgspec.json.encode(part, order="sorted")
