"""The two published workflows, in Chromium, with the presets' own rules."""

import json
import re

from playwright.sync_api import expect

import snellen
from snellen.api.registry import find_benchmark
from snellen.clients.uploads import prepare_upload
from snellen.core.source import Source
from snellen.server.admin.starter import preset
from snellen.server.rules import accounts
from snellen.server.scoring.worker import working
from tests.server.hosting import PASSWORD, live, write_site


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


def is_in_view(cell):
    """Whether both ends of a table's cell are on the screen, and under no other column."""
    return cell.evaluate("""cell => {
        const { left, right, top } = cell.getBoundingClientRect();
        const shows = (x) => cell.contains(document.elementFromPoint(x, top + 9));
        return shows(left + 12) && shows(right - 3);
    }""")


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
        sent = page.evaluate("[...new FormData(file.form).keys()]")
        assert sent == ["email", "h-captcha-response", "file"]  # a slow upload must not outlast it
        page.get_by_role("button", name="Score").click()
        expect(page.get_by_role("status")).to_contain_text("All checks passed")
        offline = snellen.score("cirr", demo.truth, file, **demo.options).metrics
        rows = [f"{k}\t{offline[f'recall@{k}']:.3f}" for k in (1, 2, 5, 10, 50)]
        assert page.get_by_role("row").all_inner_texts() == ["Recall@\t%", *rows]
        facts = page.locator("dd").all_inner_texts()
        assert facts[:4] == ["ada@example.org", "2030-01-01 12:00:00.000000 UTC", "rc2", "recall"]
        assert fits_a_phone(page)
        page.reload()
        assert page.get_by_role("row").all_inner_texts() == ["Recall@\t%", *rows]
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the result").click()
        saved = json.loads(download.value.path().read_text())
        assert saved["scores"]["metrics"]["recall@5"] == round(offline["recall@5"], 3)
        assert "keeps no results" in lab.visitor.get(page.url).text
    assert len(captcha.asked) == 1


def test_a_captcha_that_cannot_load_says_so(page, open_lab, tmp_path, captcha):
    lab = open_lab(write_site(tmp_path, tables=captcha.tables))
    message = page.get_by_text("The captcha has not loaded")
    with live(lab.site) as url:
        page.goto(f"{url}/boards/forget")
        expect(page.get_by_label("I am human")).to_be_visible()
        expect(message).to_have_css("display", "none")
        page.route("**/api.js", lambda route: route.abort())
        page.reload()
        expect(message).to_be_visible()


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
        page.set_viewport_size({"width": 360, "height": 740})
        page.get_by_role("link", name="Params in millions").click()
        expect(names).to_have_text(["Old <b>net</b>", "New net"])
        page.wait_for_load_state()
        assert is_in_view(page.locator("td.sorted").first)

        page.get_by_role("searchbox").fill("^(acc|misinf).any.newsrc")
        page.get_by_role("searchbox").press("Enter")
        expect(page.get_by_role("columnheader", name="any.newSrc")).to_have_count(16)
        expect(page.locator("[aria-sort=ascending]")).to_contain_text("Params")
        page.wait_for_load_state()
        assert is_in_view(page.get_by_role("columnheader", name="any.newSrc").first)
        page.set_viewport_size({"width": 1280, "height": 800})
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
