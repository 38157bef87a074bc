"""What a sender says about an entry, checked."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date, timedelta

from msgspec import Struct

from snellen.core.errors import Notice
from snellen.render.cells import printable
from snellen.server.config import BoardConfig
from snellen.server.refusal import RefusedError

_EMAIL = re.compile(r"[^@\s<>,;\"]+@[^@\s<>,;\".]+(\.[^@\s<>,;\".]+)+")
_LONGEST_ANONYMITY = timedelta(days=731)
_YES, _NO = ("true", "on", "yes", "1"), ("false", "off", "no", "0", "")


class Anonymity(Struct, frozen=True):
    """Why an entry is anonymous, and until when."""

    venue: str
    paper_id: str
    reveal_on: date


class Details(Struct, frozen=True):
    """The form of a submission. This is stored: add fields with defaults."""

    name: str
    email: str
    contributors: str
    description: str
    declaration: str = ""  # the words that the sender agreed to
    anonymity: Anonymity | None = None


class FormFields:
    """Reads a form's fields, and gathers every fault so that all are reported together."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self._errors: list[Notice] = []

    def complain(self, code: str, message: str) -> None:
        """Note a fault."""
        self._errors.append(Notice(code, message))

    def raise_any(self) -> None:
        """Refuse the form if anything is wrong with it."""
        if self._errors:
            raise RefusedError.of(400, self._errors)

    def text(self, key: str, limit: int, *, required: bool = True, lines: bool = False) -> str:
        """Text of at most `limit` characters, with control characters spelt out."""
        given = self._values.get(key, "").replace("\r\n", "\n").strip()
        value = printable(given if lines else " ".join(given.split()))
        label = key.replace("_", " ")
        if required and not value:
            self.complain(f"missing_{key}", f"Give the {label}.")
        elif len(value) > limit:
            self.complain(f"long_{key}", f"The {label} may have at most {limit:,} characters.")
        return value

    def email(self, default: str = "") -> str:
        """The e-mail address."""
        value = self._values.get("email", "").strip() or default
        if not is_email(value):
            self.complain("bad_email", "Give an e-mail address of the form name@example.org.")
        return value

    def flag(self, key: str) -> bool:
        """A tick box."""
        value = self._values.get(key, "").lower()
        if value not in _YES + _NO:
            self.complain(f"bad_{key}", f"`{key}` must be true or false.")
        return value in _YES

    def anonymity(self, board: BoardConfig, today: date) -> Anonymity | None:
        """The three fields that an anonymous entry needs, if `anonymous` is ticked."""
        has_paper = any(map(self._values.get, Anonymity.__struct_fields__))
        if has_paper and "anonymous" not in self._values:  # names, once shown, stay known
            message = "The paper's details are given, but not whether the entry is `anonymous`."
            self.complain("missing_anonymous", message)
        if not self.flag("anonymous"):
            return None
        if not board.allow_anonymous:
            self.complain("anonymity_not_allowed", "This board takes no anonymous entries.")
            return None
        venue, paper_id = self.text("venue", 100), self.text("paper_id", 50)
        try:
            reveal_on = date.fromisoformat(self._values.get("reveal_on", "").strip())
        except ValueError:
            reveal_on = date.min
        if not today <= reveal_on <= today + _LONGEST_ANONYMITY:
            message = "Give the date for naming the authors as YYYY-MM-DD, within two years."
            self.complain("bad_reveal_on", message)
        return Anonymity(venue, paper_id, reveal_on)


def is_email(text: str) -> bool:
    """Whether the text has the form of an address. Nothing is ever sent to it."""
    return len(text) <= 254 and text.isprintable() and _EMAIL.fullmatch(text) is not None


def read_details(
    values: Mapping[str, str], board: BoardConfig, account_email: str, today: date
) -> tuple[Details, bool]:
    """Check a submission's form. The flag says whether to publish it once it is scored."""
    fields = FormFields(values)
    details = Details(
        fields.text("name", 100),
        fields.email(account_email),
        fields.text("contributors", 300, required=False),
        fields.text("description", 4000, required=False, lines=True),
        board.declaration,
        fields.anonymity(board, today),
    )
    if board.declaration and not fields.flag("agree"):
        fields.complain("missing_declaration", f"Agree to the declaration: {board.declaration}")
    public = fields.flag("public")
    fields.raise_any()
    return details, public
