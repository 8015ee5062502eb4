"""The system's Chromium, headless, under Playwright."""

import contextlib
import shutil

from daemons import PATIENCE
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=PATIENCE * 1000)


@contextlib.contextmanager
def chromium():
    """Every name under .test is this machine, as if its owner had pointed it here."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "chromium is not on PATH; scripts/check.sh browser installs it"
    flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP *.test 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


def look_up(page, key, form="text"):
    page.get_by_label("Key", exact=True).fill(key)
    page.get_by_label("The key is").select_option(form)
    page.get_by_role("button", name="Look up").click()
