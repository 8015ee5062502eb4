"""The system's Chromium, headless, under Playwright."""

import contextlib
import os
import shutil
from pathlib import Path

from admins import AdminTest
from daemons import PATIENCE
from playwright.sync_api import expect, sync_playwright

# A folder for pictures of what the tests saw, or None.
SCREENSHOTS = os.environ.get("SCREENSHOTS")
PHONE = {"width": 390, "height": 800}
# The text of each cell that reaches beyond the side of its table's frame.
CELLS_OFF_SCREEN = """() => [...document.querySelectorAll("td")]
    .filter((cell) => cell.getBoundingClientRect().right >
                      cell.closest(".table").getBoundingClientRect().right + 1)
    .map((cell) => cell.textContent)"""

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


class PageTest(AdminTest):
    @classmethod
    def setUpClass(cls):
        stack = contextlib.ExitStack()
        cls.addClassCleanup(stack.close)
        cls.browser = stack.enter_context(chromium())

    def setUp(self):
        super().setUp()
        self.screenshots = 0

    def open(self, address, **options):
        page = self.browser.new_page(**options)
        self.addCleanup(page.close)
        self.errors, self.requests = [], []
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("console", lambda message: self.errors.append(message.text))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(f"http://{address}/")
        return page

    def save_screenshot(self, page):
        if SCREENSHOTS:
            self.screenshots += 1
            name = f"{self.id().split('.')[-1]}-{self.screenshots}.png"
            page.screenshot(path=Path(SCREENSHOTS, name), full_page=True)

    def assert_fits_a_phone(self, page, *must_show):
        """Nothing needs scrolling sideways, and these locators are still visible.

        It also saves a screenshot at each width.
        """
        usual = page.viewport_size
        self.save_screenshot(page)
        page.set_viewport_size(PHONE)
        self.save_screenshot(page)
        self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), PHONE["width"])
        self.assertEqual(page.evaluate(CELLS_OFF_SCREEN), [])
        for locator in must_show:
            expect(locator.first).to_be_visible()
        page.set_viewport_size(usual)
