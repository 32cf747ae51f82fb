"""A page in real Chromium."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import Error, sync_playwright


@contextmanager
def browser_page(width=1200, height=800, **options):
    """A Playwright page, from the browser that CHROMIUM names, the system's, or Playwright's own.

    A script error on the page fails the test. With no browser the test is skipped, except in CI.
    """
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=path)
        except Error:
            if path:
                raise
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("Chromium is not installed. Install it, or set CHROMIUM to its path.")
        try:
            page = browser.new_page(viewport={"width": width, "height": height}, **options)
            errors = []
            page.on("pageerror", lambda error: errors.append(error))
            yield page
            assert not errors
        finally:
            browser.close()
