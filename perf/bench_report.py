#!/usr/bin/env python3
"""The size of a full-size COCO report, how long it takes to write, and how soon it answers.

Two synthetic models with 500,000 detections each. Real photographs stand in for the 5,000
images, since synthetic ones would shrink far better. Needs SNELLEN_DATA and Chromium.
"""

from __future__ import annotations

import json
import shutil
import statistics
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from measure import REPEATS, SNELLEN, WORKLOADS, Row, data, report, run, workload
from playwright.sync_api import Browser, Page, sync_playwright

PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
READY = f"""async () => {{
    while (document.querySelector("[aria-busy]")) await new Promise((done) => setTimeout(done, 5));
    await {PAINTED};
}}"""
# Change a control, and give the seconds until the page has been painted again.
FILTER = f"""async ([name, value]) => {{
    const control = document.querySelector(`.controls [name=${{name}}]`);
    const start = performance.now();
    control.value = value ?? control.options[1].value;
    control.dispatchEvent(new Event(name === "q" ? "input" : "change"));
    await {PAINTED};
    return (performance.now() - start) / 1000;
}}"""
FILTERS = [("min", 0), ("type", "Background"), ("class", None), ("slice", None), ("q", "12")]


def photographs(truth: Path) -> Path:
    """A file under each of the truth's image names: hard links to copies of the 50 real images."""
    folder = WORKLOADS / "coco-photographs"
    if not (folder / ".complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        real = shutil.copytree(data() / "coco/val2017_50/images", folder / "real")
        images = json.loads(truth.read_text())["images"]
        for image, source in zip(images, cycle(sorted(real.iterdir()))):
            (folder / image["file_name"]).hardlink_to(source)
        (folder / ".complete").touch()
    return folder


def idle_tab(browser: Browser) -> Page:
    """A tab whose window has finished starting, which takes more CPU time than the report."""
    page = browser.new_page(offline=True)
    time.sleep(2)
    return page


def opening_seconds(browser: Browser, path: Path) -> float:
    """The median time until the page has loaded, listed its first samples and been painted."""
    times = []
    for _ in range(REPEATS):
        page = idle_tab(browser)
        start = time.perf_counter()
        page.goto(path.resolve().as_uri())
        page.evaluate(READY)
        times.append(time.perf_counter() - start)
        page.close()
    return statistics.median(times)


def filter_seconds(browser: Browser, path: Path) -> float:
    """The median time of the slowest filter. The first takes in predictions of every score."""
    times = []
    for _ in range(REPEATS):
        page = idle_tab(browser)
        page.goto(path.resolve().as_uri())
        page.evaluate(READY)
        times.append([page.evaluate(FILTER, step) for step in FILTERS])
        page.close()
    return max(map(statistics.median, zip(*times, strict=True)))


def rows() -> Iterator[Row]:
    first = workload("coco", "make_coco_workload.py", "{}")
    second = workload("coco-rival", "make_coco_workload.py", "{}", "--model-seed", 1)
    truth, out = first / "instances.json", WORKLOADS / "coco-report"
    results = [out / "base.result", out / "rival.result"]
    for folder, result in zip((first, second), results, strict=True):
        run([*SNELLEN, "score", "coco", truth, folder / "results.json", "-o", result])

    page = out / "report.html"
    writing = run([*SNELLEN, "report", *results, "--images", photographs(truth), "-o", page])
    comparing = run([*SNELLEN, "compare", *results])
    megabytes = page.stat().st_size / 1e6
    yield Row("Report of two COCO runs: size", "MB", megabytes, "the limit", 10, limit=1)
    yield Row("Report: time to write", "s", writing.wall, "`snellen compare`", comparing.wall)
    yield Row("Report: memory to write", "MiB", writing.peak, "`snellen compare`", comparing.peak)

    (out / "empty.html").write_text("<!doctype html>")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        opening, empty = (opening_seconds(browser, path) for path in (page, out / "empty.html"))
        filtering = filter_seconds(browser, page)
        browser.close()
    yield Row("Report: time to open in Chromium", "s", opening, "an empty page", empty)
    yield Row("Report: time to open", "s", opening, "the limit", 1, limit=1)
    yield Row(
        "Report: time to answer the slowest filter", "s", filtering, "the limit", 0.2, limit=1
    )


if __name__ == "__main__":
    report(rows())
