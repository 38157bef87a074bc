"""The fields that question files and answer files share."""

from __future__ import annotations

import math
from collections.abc import Mapping

from snellen.core.errors import Faults, shown
from snellen.formats.values import as_id


def as_text(value: object) -> str | None:
    """Read an answer. Null and NaN are empty; a number is its digits; a container is None."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if hasattr(value, "tolist"):
        return as_text(value.tolist())
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float):
        return as_id(value) or (repr(value) if isinstance(value, float) else None)
    if isinstance(value, list | tuple) and len(value) == 1 and isinstance(value[0], str):
        return as_text(value[0])  # what `batch_decode` returns
    return None


def question_id(
    row: Mapping[str, object], source: object, label: str, faults: Faults
) -> str | None:
    """A row's id as text, or None after noting the fault."""
    found = as_id(row.get("question_id"))
    if found is not None:
        return as_text(found)
    if "question_id" in row:
        problem = f"has the question_id {shown(row['question_id'])}"
    else:
        problem = "has no question_id"
    fix = "give each row a question_id: a whole number or a text"
    faults.add(source, label, problem, fix, code="bad_id")
    return None
