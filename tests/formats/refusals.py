import pytest

from snellen.core.errors import InputError


def refused(function, *arguments, **keywords):
    """The refusal of a call, as ``code: message``."""
    with pytest.raises(InputError) as caught:
        function(*arguments, **keywords)
    return f"{caught.value.code}: {caught.value}"
