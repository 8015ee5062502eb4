"""The status page in a real browser. scripts/check.sh browser runs it."""

import http.server
import re
import signal
import threading

from browsers import PHONE, PageTest, expect, look_up
from programs import wait_for_swarm

MARKUP = '<img id=x src=x onerror="document.title=1"></td></script>'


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
        page.locator("#records td button").click()
        expect(page.locator("#items")).to_contain_text("'hello'")

        self.assertEqual(self.errors, [])
        self.assertEqual({url.split("/")[2] for url in self.requests}, {node.admin})

    def test_a_phone_shows_what_matters_in_each_table(self):
        seed, _ = self.seed_with_peers(2)
        self.output("store", "progress", "step 1200", "--subkey", "worker", "--peer", seed.address)
        page = self.open(seed.admin)
        look_up(page, "progress")
        expect(page.locator("#items")).to_contain_text("'step 1200'")
        columns = {
            "peers": ["State", "Peer", "Address", "Round trip", "Last heard"],
            "holders": ["State", "Peer"],
            "items": ["Subkey", "Value", "Expires"],
            "records": ["Key id", "Subkey", "Value", "Expires"],
        }
        cells = [f"#{id} [data-title='{title}']" for id in columns for title in columns[id]]
        self.assert_fits_a_phone(page, *map(page.locator, cells))
        page.set_viewport_size(PHONE)
        expect(page.locator("#key")).to_be_in_viewport()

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

    def test_failures_are_told_in_our_own_words(self):
        node = self.admin_daemon()
        page = self.open(node.admin)
        expect(page.locator("#health")).to_have_text("Healthy")
        look_up(page, "")
        expect(page.locator("#outcome")).to_have_text("Type a key first.")
        expect(page.locator("#key")).to_be_focused()

        page.route("**/api/*", lambda route: route.fulfill(status=502, body="<h1>A proxy</h1>"))
        expect(page.locator("#problems")).to_contain_text("with HTTP status 502")
        page.unroute_all(behavior="wait")
        node.process.send_signal(signal.SIGSTOP)
        expect(page.locator("#problems")).to_contain_text("The daemon has not answered in 5 s")
        node.close()
        look_up(page, "k")
        for part in ["#problems", "#outcome", "#records-note"]:
            expect(page.locator(part)).to_contain_text("daemon cannot be reached")
        expect(page.locator("#problems")).to_contain_text("It last answered")
        self.assert_fits_a_phone(page)

    def test_a_selection_pauses_only_its_table_which_says_so(self):
        node = self.admin_daemon("--max-bytes", "4KiB")
        self.output("store", "k", "first", "--peer", node.address)
        page = self.open(node.admin)
        records = page.locator("#records")
        records.get_by_text("'first'").select_text()
        expect(records).to_contain_text("Paused while text is selected")
        self.output("store", "other", "second", "--peer", node.address)
        with page.expect_response(lambda got: "records" in got.url and "second" in got.text()):
            expect(page.locator("#tiles div", has_text="Records").locator(".figure")).to_have_text(
                "2"
            )
        expect(page.locator(".paused")).to_have_count(1)
        self.assert_fits_a_phone(page)
        expect(records).not_to_contain_text("'second'")
        self.assertEqual(page.evaluate("getSelection().toString()"), "'first'")

        page.locator("#health").select_text()
        expect(records).to_contain_text("'second'")
        expect(page.locator(".paused")).to_have_count(0)
        self.call("store", "large", "v" * 5000, "--peer", node.address)
        expect(page.locator("#health")).to_have_text("Degraded")

        page.keyboard.press("Control+A")
        expect(records).to_contain_text("Paused")
        node.stop()
        expect(page.locator("#health")).to_have_text("No answer")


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
