import pytest

from tests.endpoint import fake_endpoint


@pytest.fixture
def endpoint(monkeypatch, tmp_path):
    with fake_endpoint(monkeypatch, tmp_path) as server:
        yield server
