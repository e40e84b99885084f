"""Opens the generated pages in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

TIMEOUT_MS = 240_000  # software WebGL on a busy machine is slow


@pytest.fixture(scope="module")
def open_page(tmp_path_factory):
    """A function that opens HTML text in a new browser context with the given options.

    The module fails if a page reports an error or requests a resource that is not embedded.
    """
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    errors = []

    def open_html(html, **context_options):
        path = tmp_path_factory.mktemp("page") / "page.html"
        path.write_text(html, encoding="utf-8")
        page = browser.new_page(offline=True, **context_options)
        page.set_default_timeout(TIMEOUT_MS)
        page.on("pageerror", errors.append)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on(
            "request",
            lambda request: (
                request.url.startswith((path.as_uri(), "data:")) or errors.append(request.url)
            ),
        )
        page.goto(path.as_uri())
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=executable_path, args=["--enable-unsafe-swiftshader"]
        )
        yield open_html
        browser.close()
    assert not errors
