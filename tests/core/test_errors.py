import pickle
from contextlib import nullcontext

import pytest

from snellen.core.errors import Faults, InputError, SnellenError, require, shown


def test_an_error_names_the_file_the_record_and_the_fix_also_after_pickling():
    error = pickle.loads(
        pickle.dumps(InputError("a.json", "line 3", "is bad", "mend it", code="bad"))
    )
    assert (type(error), error.code) == (InputError, "bad")
    assert str(error) == "a.json: line 3: is bad\n  fix: mend it"


def test_faults_of_one_kind_become_one_with_a_count():
    with pytest.raises(InputError) as caught, Faults() as faults:
        for line in range(1, 1001):
            faults.add("a", f"line {line}", "is bad", "mend it", code="bad")
        raise InputError("b", "", "is worse", "mend that", code="worse")
    first, second = caught.value.faults
    assert first.problem == "is bad (and 999 more like it: line 2, line 3, line 4 and more)"
    assert second.code == "worse"


def test_a_caught_error_ends_only_its_own_block():
    reached = []
    with pytest.raises(InputError) as caught, Faults() as faults:
        for name in "ab":
            with faults.catching():
                raise InputError(name, "", "is bad", "mend it", code="bad")
            reached.append(name)
    assert reached == [fault.source for fault in caught.value.faults] == ["a", "b"]


def test_a_missing_extra_gives_its_install_line():
    with pytest.raises(SnellenError, match=r"pip install 'snellen\[grit\]'"):
        require("a_module_that_does_not_exist", "grit")


def test_quoted_values_are_short_and_keep_their_text():
    assert shown([float("nan"), "banana"]) == "[NaN, 'banana']"
    assert len(shown("x" * 999)) == 60


@pytest.mark.parametrize("block", [nullcontext, Faults.catching])
def test_raising_early_counts_no_fault_twice(block):
    with pytest.raises(InputError) as caught, Faults() as faults, block(faults):
        faults.add("a", "line 1", "is bad", "mend it", code="bad")
        faults.raise_any()
    assert [fault.problem for fault in caught.value.faults] == ["is bad"]
