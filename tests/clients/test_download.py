from dataclasses import replace

import pytest

from snellen import InputError, UnfinishedError
from snellen.clients.download import open_downloader
from tests.file_server import serve_files

CONTENT = bytes(range(256)) * 4


@pytest.fixture
def site():
    with serve_files() as site:
        site.files["file"] = CONTENT
        yield site


@pytest.fixture(scope="module")
def downloader():
    with open_downloader(retries=1) as downloader:
        yield replace(downloader, pause=0)


@pytest.fixture
def fetch(site, downloader, tmp_path):
    def call(path="file"):
        downloader.fetch(f"{site.url}/{path}", tmp_path / "out")
        assert [file.name for file in tmp_path.iterdir()] == ["out"]
        return (tmp_path / "out").read_bytes()

    return call


@pytest.fixture
def interrupted(site, fetch, tmp_path):
    site.mishaps["file"] = ["cut", 503, 503]
    with pytest.raises(UnfinishedError, match="HTTP 503"):
        fetch()
    assert not (tmp_path / "out").exists()
    site.requests.clear()


def test_a_transfer_that_keeps_advancing_outlasts_the_retries(site, fetch):
    site.mishaps["file"] = ["cut", "cut", 503, "cut"]
    assert fetch() == CONTENT
    asked = [None, "bytes=512-", "bytes=768-", "bytes=768-", "bytes=896-"]
    assert [part for _, part in site.requests] == asked


def test_a_later_call_goes_on_where_one_stopped(site, fetch, interrupted):
    assert fetch() == CONTENT
    assert site.requests == [("file", "bytes=512-")]


def test_a_file_that_changed_meanwhile_is_not_spliced(site, fetch, interrupted):
    site.files["file"] = CONTENT[::-1]
    assert fetch() == CONTENT[::-1]


def test_another_url_is_not_spliced(site, fetch, interrupted):
    site.files["other"] = CONTENT[::-1]
    assert fetch("other") == CONTENT[::-1]
    assert site.requests == [("other", None)]


def test_a_server_without_ranges_sends_it_all_again(site, fetch, interrupted):
    site.ranges = False
    assert fetch() == CONTENT


@pytest.mark.parametrize("arrived", [CONTENT, CONTENT + b"too much"], ids=["all", "more"])
def test_nothing_left_to_send(fetch, interrupted, tmp_path, arrived):
    (tmp_path / ".out.part").write_bytes(arrived)
    assert fetch() == CONTENT


def test_a_server_that_always_stops_at_one_place_is_given_up(site, fetch):
    site.ranges, site.mishaps["file"] = False, ["cut"] * 9
    with pytest.raises(UnfinishedError):
        fetch()
    assert len(site.requests) == 3


def test_redirects_are_followed(site, fetch):
    site.mishaps["moved"] = [f"{site.url}/file"]
    assert fetch("moved") == CONTENT


def test_a_refusal_is_not_retried(site, fetch):
    with pytest.raises(UnfinishedError, match="HTTP 404"):
        fetch("absent")
    assert len(site.requests) == 1


def test_only_web_addresses_are_fetched(downloader, tmp_path):
    with pytest.raises(InputError, match="is not a URL"):
        downloader.fetch((tmp_path / "in").as_uri(), tmp_path / "out")
