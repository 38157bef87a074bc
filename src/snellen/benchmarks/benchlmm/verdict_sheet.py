"""The sheet on which a person settles what the judge left undecided.

A spreadsheet rewrites cells as it likes: ``3/4`` becomes a date and ``007`` loses its zeros. So
each row has a key, a hash of its three texts, and is found again by that.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from snellen.benchmarks.benchlmm.fields import as_text
from snellen.benchmarks.benchlmm.rules import judged_text
from snellen.benchmarks.benchlmm.verdict import Case, Verdict
from snellen.core.context import Context
from snellen.core.errors import Faults, InputError, counted, shown, some
from snellen.core.evidence import Evidence
from snellen.core.signature import fingerprint
from snellen.core.source import Source
from snellen.formats.atomic import check_output, write_text
from snellen.formats.csv import encode_csv, read_sheet
from snellen.formats.files import is_file
from snellen.formats.guard import unguarded
from snellen.formats.ids import composed
from snellen.formats.json import read_records
from snellen.formats.text import head_text
from snellen.formats.values import as_finite

_TEXTS = ("question", "answer", "reply")
_COLUMNS = ("key", *_TEXTS, "verdict", "count", "first_id")
_KEY = re.compile(r"k[0-9a-f]{12}")  # the letter keeps a spreadsheet from reading a number
_UNSEEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff]")
_LONGEST_CELL = 30_000  # Excel holds 32,767 characters
# Spreadsheets save a tick box as TRUE or FALSE in their user's language.
_RIGHT = ("yes", "y", "true", "right", "correct", "wahr", "vrai", "verdadero")
_WRONG = ("no", "n", "false", "wrong", "incorrect", "falsch", "faux", "falso")
_WORDS = dict.fromkeys(_RIGHT, 1.0) | dict.fromkeys(_WRONG, 0.0)
_OPEN = ("", "?", "unclear")


@dataclass(frozen=True, slots=True)
class VerdictSheet:
    """The rows that were filled in."""

    scores: Mapping[str, float]  # by key

    def find(self, case: Case) -> Verdict | None:
        """The verdict on this question, ground truth and reply, whichever model gave it."""
        score = self.scores.get(_key(_cells(case)))
        return None if score is None else Verdict(score, "person", "the file of verdicts")

    def fingerprint(self) -> str:
        """Identify the verdicts, in any order and however they were saved."""
        return fingerprint(self.scores)


def _cells(case: Case) -> list[str]:
    texts = [
        _UNSEEN.sub(" ", one).strip() for one in (case.question, case.answer, judged_text(case))
    ]
    half = _LONGEST_CELL // 2
    return [
        one if len(one) <= _LONGEST_CELL else f"{one[:half]} [...] {one[-half:]}" for one in texts
    ]


def _key(cells: Sequence[str]) -> str:
    """People keep sheets for years, so the method must not change.

    A leading quote does not count, since one is put before text that looks like a formula.
    """
    return "k" + fingerprint([" ".join(composed(cell).lstrip("' ").split()) for cell in cells])


def check_unfilled(path: Path) -> None:
    """Refuse to write an empty sheet over someone's work."""
    check_output(path)
    if not is_file(path):
        return
    source, start = Source.of(path, "undecided"), ""
    try:
        with unguarded():
            start = head_text(source)
            rows = list(_rows(source))
    except InputError as error:
        if not _KEY.search(start):
            return  # it is no sheet, and is replaced as any output would be
        problem = f"may hold verdicts, but cannot be read: {error.faults[0].problem}"
        fix = "give --undecided another name"
        raise InputError(
            path, error.faults[0].record, problem, fix, code="holds_verdicts"
        ) from None
    if filled := sum(bool(row.get("verdict")) for _, row in rows):
        fix = f"read it with --verdicts {path}, and give --undecided another name"
        problem = f"already holds {counted(filled, 'verdict')}"
        raise InputError(path, "", problem, fix, code="holds_verdicts")


def write_undecided(path: Path, evidence: Evidence) -> None:
    """Write each distinct undecided answer once, those that were given most often first."""
    rows = evidence.samples["decided_by"] == "undecided"
    ids, *texts = (evidence.samples[name][rows] for name in ("id", "question", "answer", "output"))
    first: dict[str, tuple[list[str], str]] = {}
    counts: Counter[str] = Counter()
    for name, cells in zip(ids, map(_cells, map(Case, *texts)), strict=True):
        first.setdefault(key := _key(cells), (cells, name))
        counts[key] += 1
    body = [[key, *first[key][0], "", count, first[key][1]] for key, count in counts.most_common()]
    check_unfilled(path)  # a judge may have run for a long time since the first look
    write_text(path, "\ufeff" + encode_csv([_COLUMNS, *body]))  # Excel needs the mark for UTF-8


def read_verdicts(source: Source, context: Context) -> VerdictSheet:
    """Read a CSV file, or a loaded list of rows. A row without a key is found by its texts."""
    scores: dict[str, tuple[float, str]] = {}
    rewritten = []
    with Faults() as faults:
        for label, row in _rows(source):
            with faults.catching():
                if (score := _score(source, label, row["verdict"])) is None:
                    continue
                texts = [row[name] for name in _TEXTS if name in row]
                own = _key(_cells(Case(*texts))) if len(texts) == len(_TEXTS) else None
                key = row.get("key", "").lower() or own or ""
                if not _KEY.fullmatch(key):
                    fix = (
                        "leave the key as --undecided wrote it, or give question, answer and reply"
                    )
                    raise InputError(
                        source, label, f"has the key {shown(key)}", fix, code="bad_key"
                    )
                rewritten += [label] * (own not in (None, key))
                earlier, place = scores.setdefault(key, (score, label))
                if earlier != score:
                    problem = f"gives {score:g} to the answer that {place} gives {earlier:g}"
                    fix = "keep one of them; in a row that was copied and changed, clear the key"
                    faults.add(source, label, problem, fix, code="conflicting_verdicts")
    if rewritten:
        context.warn(
            "rewritten_rows",
            f"{source}: the text of {counted(len(rewritten), 'row')} has changed since it was "
            f"written ({some(rewritten)}), as happens in a spreadsheet. The key decides which "
            "answer gets the verdict; clear it if the change was meant.",
        )
    return VerdictSheet({key: score for key, (score, _) in scores.items()})


def _rows(source: Source) -> Iterator[tuple[str, Mapping[str, str]]]:
    needs = "verdict, and key or else question, answer and reply"
    if source.is_loaded:
        for label, row in read_records(source).labelled():
            if "verdict" not in row:
                raise InputError(
                    source, label, "has no verdict", f"give {needs}", code="bad_record"
                )
            texts = {name: as_text(row[name]) for name in _COLUMNS if name in row}
            yield label, {name: shown(row[name]) if x is None else x for name, x in texts.items()}
        return
    sheet = read_sheet(source, lambda keys: "verdict" in keys and _names_rows({*keys}), needs)
    for at in range(len(sheet.lines)):
        yield sheet.label(at), {name: cells[at] for name, cells in sheet.columns.items()}


def _names_rows(columns: set[str]) -> bool:
    return "key" in columns or columns >= {*_TEXTS}


def _score(source: Source, label: str, cell: str) -> float | None:
    word = cell.strip().casefold()
    if word in _OPEN:
        return None
    score = _WORDS.get(word, as_finite(word.replace(",", ".")))
    if score is None or not 0 <= score <= 1:
        fix = "write 1 or yes, 0 or no, or a share such as 0.5; or leave it empty"
        raise InputError(source, label, f"has the verdict {shown(cell)}", fix, code="bad_verdict")
    return abs(score)  # -0 would have another fingerprint
