"""The status page in a real browser. scripts/check.sh browser runs it."""

import contextlib
import http.server
import re
import threading

from admins import AdminTest
from browsers import chromium, expect, look_up
from programs import wait_for_swarm

MARKUP = '<img id=x src=x onerror="document.title=1"></td></script>'


class PageTest(AdminTest):
    @classmethod
    def setUpClass(cls):
        stack = contextlib.ExitStack()
        cls.addClassCleanup(stack.close)
        cls.browser = stack.enter_context(chromium())

    def open(self, address, **options):
        page = self.browser.new_page(**options)
        self.addCleanup(page.close)
        self.errors, self.requests = [], []
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("console", lambda message: self.errors.append(message.text))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(f"http://{address}/")
        return page


class Page(PageTest):
    def test_it_shows_a_swarm_and_loads_nothing_from_elsewhere(self):
        node = self.admin_daemon()
        others = [self.daemon("--peer", node.address) for _ in range(3)]
        wait_for_swarm([node, *others])
        self.output("store", "greeting", "hello", "--peer", node.address)
        page = self.open(node.admin)
        expect(page.locator("#health")).to_have_text("Healthy")
        expect(page.locator("#ring circle.mark")).to_have_count(4)
        for other in others:
            expect(page.locator("#peers")).to_contain_text(other.peer_id)
        expect(page.locator("#records")).to_contain_text("'hello'")
        expect(page.locator("#addresses")).to_contain_text(node.address)
        requests = page.get_by_role("img", name="Requests a second").locator(".series").first
        expect(requests).to_have_attribute("d", re.compile(r"^M[\d.]+,[\d.]+"))

        look_up(page, "greeting")
        expect(page.locator("#items")).to_contain_text("'hello'")
        expect(page.locator("#holders tbody tr")).to_have_count(4)
        expect(page.locator("#ring .halo")).to_have_count(4)
        look_up(page, "other")
        expect(page.locator("#outcome")).to_contain_text("No node has it")
        page.locator("#records button").click()
        expect(page.locator("#items")).to_contain_text("'hello'")

        self.assertEqual(self.errors, [])
        self.assertEqual({url.split("/")[2] for url in self.requests}, {node.admin})

    def test_keys_values_and_names_stay_text(self):
        node = self.admin_daemon()
        wait_for_swarm([node, self.daemon_called(b"<img id=x>", "--peer", node.address)])
        self.output("store", MARKUP, MARKUP, "--subkey", MARKUP, "--peer", node.address)
        page = self.open(node.admin)
        expect(page.locator("#peers")).to_contain_text("<img id=x>")
        look_up(page, MARKUP)
        for table in ["#records", "#items"]:
            expect(page.locator(f"{table} td", has_text=MARKUP)).to_have_count(2)
        self.assertEqual(self.errors, [])
        look_up(page, "k", "id")
        expect(page.locator("#outcome .bad")).to_contain_text("hex")
        self.assertEqual(page.locator("img").count(), 0)

    def test_it_follows_the_nodes_health(self):
        node = self.admin_daemon("--peer", self.port(listening=False)[1], "--max-bytes", "4KiB")
        page = self.open(node.admin)
        health, problems = page.locator("#health"), page.locator("#problems")
        expect(health).to_have_text("Not ready")
        expect(problems).to_contain_text("refused")
        wait_for_swarm([node, self.daemon("--peer", node.address)])
        expect(health).to_have_text("Healthy")
        self.call("store", "k", "v" * 5000, "--peer", node.address)
        expect(health).to_have_text("Degraded")
        expect(problems).to_contain_text("max_bytes")
        node.stop()
        expect(health).to_have_text("No answer")

    def test_records_come_in_pages_that_fit_a_phone(self):
        node = self.admin_daemon()
        for number in range(15):
            self.output("store", number, "v" * 500, "--peer", node.address)
        page = self.open(node.admin, viewport={"width": 380, "height": 800})
        rows, next_page = page.locator("#records tbody tr"), page.locator("#next-page")
        expect(rows).to_have_count(12)
        next_page.click()
        expect(rows).to_have_count(3)
        expect(next_page).to_be_disabled()
        self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), 380)


class OtherSites(PageTest):
    def other_site(self):
        class Blank(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank)
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        threading.Thread(target=server.serve_forever).start()
        return self.open(f"other.test:{server.server_port}")

    def test_a_page_can_link_but_not_read_or_frame(self):
        # By a name the browser sends no Sec-Fetch headers, so the other guards are tried too.
        node = self.admin_daemon("--admin-name", "seed.test")
        for url in [f"http://{node.admin}/", f"http://seed.test:{node.admin_port}/"]:
            page = self.other_site()
            read = "(url) => fetch(url + 'api/status').then(() => 'read', () => 'blocked')"
            self.assertEqual(page.evaluate(read, url), "blocked")

            with page.expect_console_message(lambda refusal: "frame-ancestors" in refusal.text):
                page.set_content(f'<iframe src="{url}"></iframe> <a href="{url}">link</a>')

            page.get_by_role("link").click()
            look_up(page, "k")
            expect(page.locator("#outcome")).to_contain_text("No node has it")

    def test_a_name_that_is_pointed_at_the_node_gets_nothing(self):
        node = self.admin_daemon()
        page = self.open(f"other.test:{node.admin_port}")
        expect(page.locator("body")).to_contain_text("--admin-name")
        self.assertNotIn(node.peer_id, page.content())
