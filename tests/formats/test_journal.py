import shutil
import sys
from contextlib import suppress

import pytest

from snellen.core.errors import InputError
from snellen.formats.journal import journal_path, open_journal
from snellen.runners.detection.outcome import ImageOutcome
from tests.paths import CASES

SETTINGS = {"model": "a", "size": (1, 2)}


@pytest.fixture
def output(tmp_path):
    """An output whose run was interrupted after two pieces."""
    path = tmp_path / "new/out.json"
    with suppress(KeyboardInterrupt), open_journal(path, SETTINGS, int) as journal:
        journal.add("a", 1)
        journal.add("b", 2)
        raise KeyboardInterrupt
    return path


def done(output, settings=SETTINGS, **options):
    with open_journal(output, settings, int, **options) as journal:
        journal.keep = True
        return journal.done


def test_a_run_resumes_and_then_clears_up(output):
    with open_journal(output, SETTINGS, int) as journal:
        assert journal.done == {"a": 1, "b": 2}
    assert not list(output.parent.iterdir())


def test_a_journal_torn_at_any_byte_keeps_its_whole_lines(output):
    content = journal_path(output).read_bytes()
    for size in range(len(content)):
        journal_path(output).write_bytes(content[:size])
        with open_journal(output, SETTINGS, int) as journal:
            journal.add("c", 3)
            journal.keep = True
        assert done(output) == ({"a": 1, "c": 3} if b"1]\n" in content[:size] else {"c": 3})


def test_a_damaged_line_is_only_done_again(output):
    path = journal_path(output)
    path.write_bytes(path.read_bytes().replace(b'"a",1', b"\0\xff"))
    assert done(output) == {"b": 2}


def test_other_settings_lose_nothing_unless_asked(output):
    with pytest.raises(InputError, match="differs in model"):
        done(output, SETTINGS | {"model": "b"})
    assert len(done(output)) == 2
    assert done(output, SETTINGS | {"model": "b"}, restart=True) == {}


def test_a_newer_version_is_refused(output):
    path = journal_path(output)
    path.write_bytes(path.read_bytes().replace(b'"version":1', b'"version":2'))
    with pytest.raises(InputError, match="newer snellen"):
        done(output)


@pytest.mark.skipif(sys.platform == "win32", reason="needs flock")
def test_two_runs_cannot_share_a_journal(output):
    with open_journal(output, SETTINGS, int), pytest.raises(InputError, match="in use"):
        done(output, restart=True)


def test_a_stored_journal_opens(tmp_path):
    shutil.copy(CASES / "stored/v1/tflite.json.journal", tmp_path)
    with open_journal(tmp_path / "tflite.json", {"threads": 1}, ImageOutcome) as journal:
        found = journal.done["001.png"].detections
    assert (found.corners.tolist(), found.score[0], found.index[0]) == (
        [[0, 0.25, 0.5, 1]],
        0.75,
        2,
    )
