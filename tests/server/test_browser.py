"""The two published workflows, in Chromium, with the presets' own rules."""

import json
import re

import pytest
from playwright.sync_api import expect

import snellen
from snellen.api.registry import find_benchmark
from snellen.clients.uploads import prepare_upload
from snellen.core.source import Source
from snellen.server.admin.starter import preset
from snellen.server.rules import accounts
from snellen.server.scoring.worker import working
from tests.server.hosting import PASSWORD, live

expect.set_options(timeout=90_000)


@pytest.fixture
def page(browser):
    """A page that fails its test if a script breaks or the security policy blocks anything."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(90_000)
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield page
    context.close()
    assert not faults


def host_preset(name, open_lab, folder, captcha):
    """The preset's boards, on the benchmark's synthetic data."""
    (folder / "demo").mkdir()
    demo, text = find_benchmark(name).demo(folder / "demo", 0), preset(name)
    options = ", ".join(f"{key} = {json.dumps(value)}" for key, value in demo.options.items())
    values = {"truth": f"'{demo.truth}'", "public": f"'{demo.public}'", "options": f"{{{options}}}"}
    for key, value in values.items():
        text = re.sub(f"(?m)^{key} = .*", f"{key} = {value}", text)
    (folder / "site.toml").write_text(f"{captcha.tables}\n{text}")
    return open_lab(folder / "site.toml"), demo


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size({"width": 1280, "height": 800})
    return width <= 360


def test_a_cirr_file_is_uploaded_past_the_captcha_and_scored(page, open_lab, tmp_path, captcha):
    lab, demo = host_preset("cirr", open_lab, tmp_path, captcha)
    file = demo.models["improved"][0]
    with live(lab.site) as url:
        page.goto(url)
        page.get_by_role("link", name="CIRR").click()
        page.get_by_label("E-mail address").fill("ada@example.org")
        large = {"name": "big.json", "mimeType": "text/plain", "buffer": b" " * (5 * 2**20 + 1)}
        page.get_by_label("Predictions").set_input_files(large)
        assert "over this board's limit" in page.evaluate("file.validationMessage")
        page.get_by_label("Predictions").set_input_files(file)
        page.get_by_role("button", name="Score").click()
        expect(page.get_by_role("alert")).to_contain_text("The captcha was not solved")
        expect(page.get_by_label("E-mail address")).to_have_value("ada@example.org")
        assert fits_a_phone(page)
        page.get_by_label("Predictions").set_input_files(file)
        page.get_by_label("I am human").check()
        page.get_by_role("button", name="Score").click()
        expect(page.get_by_role("status")).to_contain_text("All checks passed")
        offline = snellen.score("cirr", demo.truth, file, **demo.options).metrics
        rows = [f"{k}\t{round(offline[f'recall@{k}'], 3):g}" for k in (1, 2, 5, 10, 50)]
        assert page.get_by_role("row").all_inner_texts() == ["Recall@\t%", *rows]
        facts = page.locator("dd").all_inner_texts()
        assert facts[:4] == ["ada@example.org", "2030-01-01 12:00:00.000000 UTC", "rc2", "recall"]
        assert fits_a_phone(page)
    assert len(captcha.asked) == 1


def test_a_grit_entry_is_published_filtered_and_sorted(page, open_lab, tmp_path, captcha):
    lab, demo = host_preset("grit", open_lab, tmp_path, captcha)
    board, rules = "grit-test-restricted", find_benchmark("grit")
    zips = {}
    for model, paths in demo.models.items():
        sources = [Source.of(path, "predictions") for path in paths]
        (zips[model],) = prepare_upload(rules, sources, rules.options(), 1).values()
    lab.person("bob").enter(board, zips["baseline"], name="Old <b>net</b>", public="true")
    offline = snellen.score(
        "grit", demo.truth, list(demo.models["improved"]), **demo.options
    ).metrics
    overall = {end: f"{offline[f'overall.{end}']:.2f}" for end in ("mean", "upper", "lower")}
    names = page.locator("tbody th a")

    with live(lab.site) as url, working(lab.site, 1):
        page.goto(f"{url}/join/{accounts.invite(lab.site, 'ada@example.org', 'Ada')}")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Save and log in").click()
        expect(page.get_by_role("heading", name="Ada")).to_be_visible()

        page.goto(f"{url}/boards/{board}")
        page.get_by_role("link", name="Submit an entry").click()
        page.get_by_label("Name of the model").fill("New net")
        upload = {"name": "test.zip", "mimeType": "application/zip", "buffer": zips["improved"]}
        page.get_by_label("Predictions").set_input_files(upload)
        page.get_by_label("follows the restricted track").check()
        page.get_by_label("I am human").check()
        assert fits_a_phone(page)
        page.get_by_role("button", name="Submit").click()

        expect(page.get_by_role("status")).to_contain_text("Processed without faults")
        assert overall["mean"] not in page.content()
        assert lab.names(board) == ["Old <b>net</b>"]
        page.get_by_role("button", name="Publish").click()
        expect(page.locator(".tiles")).to_contain_text(overall["mean"])
        assert fits_a_phone(page)

        page.get_by_role("link", name="GRIT test restricted").click()
        expect(names).to_have_text(["New net", "Old <b>net</b>"])
        expect(page.locator("td.sorted sup").first).to_have_text(overall["upper"])
        expect(page.locator("td.sorted sub").first).to_have_text(overall["lower"])
        assert fits_a_phone(page)
        page.get_by_role("link", name="Params in millions").click()
        expect(names).to_have_text(["Old <b>net</b>", "New net"])

        page.get_by_role("searchbox").fill("^(acc|misinf).any.newSrc")
        page.get_by_role("searchbox").press("Enter")
        expect(page.get_by_role("columnheader", name="any.newSrc")).to_have_count(16)
        page.get_by_role("link", name=re.compile(r"misinf\.any\.newSrc\. ?all")).click()
        expect(page.locator("[aria-sort=ascending]")).to_contain_text("misinf")  # lower is better
        expect(names).to_have_text(["New net", "Old <b>net</b>"])
        page.locator("[aria-sort] a").click()
        expect(names).to_have_text(["Old <b>net</b>", "New net"])
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        assert "overall.upper" in download.value.path().read_text()

        page.goto(f"{url}/boards/grit-test-unrestricted/submit")
        expect(page.locator("form .note")).to_contain_text("again at 2030-01-08")
