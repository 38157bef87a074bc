"""Opening reports in a browser that has no network."""

import shutil

import pytest


@pytest.fixture
def visit(browser):
    """Open a report. The test fails if the page asks for anything, or if its script fails."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    context.set_default_timeout(60_000)
    troubles = []

    def open_report(path, view="", allowed=()):
        def block(route):
            if route.request.url.startswith(path.as_uri()) or route.request.url in allowed:
                route.continue_()
            else:
                troubles.append(route.request.url)
                route.abort()

        page = context.new_page()
        page.route("**/*", block)
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: troubles.append(message.text))
        page.goto(path.as_uri() + view)
        page.locator("[aria-busy]").last.wait_for(state="detached")
        return page

    yield open_report
    context.close()
    assert troubles == []


@pytest.fixture
def firefox(tmp_path):
    """The system's Firefox under Mozilla's driver. Playwright needs a build of its own."""
    from marionette_driver.marionette import Marionette

    program = shutil.which("firefox") or shutil.which("firefox-esr")
    if program is None:
        pytest.skip("needs Firefox on PATH")
    log = str(tmp_path / "firefox.log")
    driver = Marionette(app="fxdesktop", bin=program, port=0, headless=True, gecko_log=log)
    try:
        driver.start_session()
        driver.timeout.implicit = 60
        driver.set_window_rect(width=1280, height=900)
        yield driver
    finally:
        driver.cleanup()
