"""The OpenAPI document's schemas, made from the very records that routes encode."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias

import msgspec

from snellen.core.errors import Notice

_Json: TypeAlias = dict[str, object]
_REFERENCE = "#/components/schemas/{name}"
_schemas: _Json = {}
COMPONENTS = {
    "schemas": _schemas,
    "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
}


@dataclass(frozen=True, slots=True)
class ErrorView:
    """A refusal, with every cause. `retry_at` comes with HTTP 429."""

    errors: list[Notice]
    retry_at: datetime | None


def reply(kind: object, description: str = "Done") -> _Json:
    """Describe a JSON response."""
    (schema,), named = msgspec.json.schema_components(
        [kind], schema_hook=lambda anything: {"title": "Any"}, ref_template=_REFERENCE
    )
    _schemas.update(named)
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def operation(kind: object, *, token: bool | None = None, body: _Json | None = None) -> _Json:
    """Describe a route that answers with `kind`. A token is needed, or with False optional."""
    described: _Json = {"responses": {"200": reply(kind)}}
    if token is not None:
        described["security"] = [{"token": []}, *([] if token else [{}])]
    return described | ({"requestBody": body} if body else {})


def _field(kind: str, description: str) -> _Json:
    return {"type": kind, "description": description}


def _body(media_type: str, fields: Mapping[str, object], required: list[str]) -> _Json:
    schema = {"type": "object", "properties": fields, "required": required}
    return {"required": bool(required), "content": {media_type: {"schema": schema}}}


_FILES = {"file": {"type": "array", "items": {"type": "string", "format": "binary"}}}
_EMAIL = {"email": _field("string", "A contact address. By default the account's. Never public.")}
_ANONYMITY = {
    "anonymous": _field("boolean", "Show placeholders for the name and the contributors."),
    "venue": _field("string", "Where the paper is under review. Needed if anonymous."),
    "paper_id": _field("string", "Needed if anonymous."),
    "reveal_on": _field("string", "When the authors will be named, as YYYY-MM-DD."),
}
_ENTRY = {
    "name": _field("string", "The model's name."),
    "contributors": _field("string", "Who made it."),
    "description": _field("string", "Public once the entry is."),
    "public": _field("boolean", "Publish as soon as it is scored."),
    "agree": _field("boolean", "Agree to the board's declaration. Needed if it has one."),
}
_STRICT = {
    "strict": _field("boolean", "If the public check warns, spend no slot and do not publish.")
}
_FORM = "multipart/form-data"
SUBMIT = _body(_FORM, {**_FILES, **_ENTRY, **_EMAIL, **_ANONYMITY, **_STRICT}, ["file", "name"])
SCORE = _body(_FORM, {**_FILES, **_EMAIL}, ["file"])
PUBLISH = _body("application/json", _ANONYMITY | _STRICT, [])
IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any text of your own. A repeat under it gives the first submission.",
    "schema": {"type": "string", "maxLength": 200},
}
