"""dhtnode --admin, and the commands of dhttool that read it."""

import http.server
import select
import signal
import socket
import threading

from admins import AdminTest
from daemons import PATIENCE, wait_until
from programs import wait_for_swarm

READ_PATHS = ["/", "/metrics", "/healthz", "/readyz"] + [
    f"/api/{name}" for name in ["status", "peers", "records", "history", "export"]
]


class Health(AdminTest):
    def test_a_node_is_ready_once_it_has_met_a_peer(self):
        _, address = self.port(listening=False)
        node = self.admin_daemon("--peer", address)
        wait_until(lambda: "refused" in node.request("/readyz").text, "it says why it is alone")
        self.assertEqual([node.request(p).status for p in ["/healthz", "/readyz"]], [200, 503])
        self.assertEqual(node.metrics()["hivekad_ready"], 0)
        self.assertEqual(node.look_up({"key": "k"})[0], 503)
        self.assertIn(address.split(":")[1], node.api("status")["problem"])

        self.daemon("--peer", node.address)
        wait_until(lambda: node.request("/readyz").status == 200, "it is ready")
        self.assertEqual(node.metrics()["hivekad_ready"], 1)
        self.assertIsNone(node.api("status")["problem"])

    def test_the_metrics_count_what_happened(self):
        node = self.admin_daemon("--max-bytes", "4KiB")
        self.env = {"HIVEKAD_PEERS": node.address}
        self.output("store", "k", "v", "--ttl", "1h")
        self.assert_fails(5, "", "store", "k", "older")
        self.assert_fails(5, "", "store", "large", "v" * 5000)
        metrics = node.metrics()
        expected = {
            'hivekad_records_received_total{verdict="stored"}': 1,
            'hivekad_records_received_total{verdict="superseded"}': 1,
            'hivekad_records_received_total{verdict="over_limit"}': 1,
            'hivekad_requests_served_total{kind="put"}': 3,
            'hivekad_serve_duration_seconds_bucket{kind="put",le="+Inf"}': 3,
            "hivekad_storage_records": 1,
            "hivekad_storage_max_bytes": 4096,
            "hivekad_storage_refusing": 1,
        }
        self.assertEqual({series: metrics[series] for series in expected}, expected)
        self.assertGreater(metrics["hivekad_received_bytes_total"], 5000)
        self.assertIn("max_bytes", node.api("status")["storage_problem"])


class LostPeers(AdminTest):
    def test_a_seed_that_loses_its_peers_warns_and_stays_ready(self):
        seed, peers = self.seed_with_peers(2)
        for peer in peers:
            peer.close()
        wait_until(lambda: seed.api("status")["lost_peers"] == 2, "both are lost")
        self.assertEqual([seed.request(p).status for p in ["/healthz", "/readyz"]], [200, 200])
        self.assertEqual(seed.metrics()["hivekad_peers_lost"], 2)
        self.assertRegex(
            self.output("status", "--admin", seed.admin),
            r"\npeers_problem +lost 2 peers .*s ago, and has none left\n",
        )
        listing = self.output("peers", "--admin", seed.admin)
        for peer in peers:
            self.assertRegex(listing, rf"\n{peer.peer_id} was lost \S+ ago: \w")

    def test_clean_stops_and_clients_are_no_loss(self):
        seed, peers = self.seed_with_peers(3)
        self.output("store", "k", "v", "--peer", seed.address)
        for peer in peers:
            self.assertEqual(peer.stop(), 0)
        wait_until(lambda: seed.api("status")["connections"] == 0, "all have gone")
        status = seed.api("status")
        self.assertEqual(
            [status[m] for m in ["peers", "lost_peers", "peers_problem"]], [0, 0, None]
        )

    def test_a_peer_that_returns_is_lost_no_more(self):
        seed = self.admin_daemon()
        arguments = ["--peer", seed.address, "--data-dir", self.folder / "state"]
        with self.daemon(*arguments):
            wait_until(lambda: seed.api("status")["peers"] == 1, "it has joined")
        wait_until(lambda: seed.api("status")["peers_problem"], "it is lost")
        self.daemon(*arguments)
        wait_until(lambda: seed.api("status")["peers"] == 1, "it is back")
        self.assertEqual(
            (seed.api("peers")["lost"], seed.api("status")["peers_problem"]), ([], None)
        )


class Records(AdminTest):
    def setUp(self):
        super().setUp()
        self.node = self.admin_daemon("--data-dir", self.folder / "state")
        self.env = {"HIVEKAD_PEERS": self.node.address}

    def test_pages_have_each_record_once_and_no_replaced_value(self):
        self.output("store", "team", "replaced")
        for name in "abc":
            self.output("store", "team", name, "--subkey", name, "--ttl", "1h")
            self.output("store", name, name.upper())
        pages = [self.node.api("records?limit=2")]
        while pages[-1]["next"]:
            pages.append(self.node.api(f"records?limit=2&from={pages[-1]['next']}"))
        self.assertCountEqual([r["value"] for page in pages for r in page["records"]], "abcABC")
        self.assertGreaterEqual(len(pages), 3)

        def listed(*source):
            document = self.document("keys", *source)
            return document["node_id"], [r | {"seconds_left": 0} for r in document["records"]]

        through_admin = listed("--admin", self.node.admin)
        self.assertEqual(through_admin, listed("--data-dir", self.folder / "state"))
        self.assertEqual(len(through_admin[1]), 6)

    def test_a_large_value_is_left_out_of_the_json(self):
        self.output("store", "k", "v" * 70_000)
        for (item,) in [
            self.node.api("records")["records"],
            self.node.look_up({"key": "k"})[1]["items"],
        ]:
            self.assertEqual((item["size"], "value" in item), (70_005, False))

    def test_a_look_up_takes_each_form_of_key(self):
        self.output("store", "é😀", "text")
        self.output("store", "(1, 2)", "literal", "--key-as", "literal")
        self.output("store", "00ff", "hex", "--key-as", "hex")
        key_id = self.output("id", "é😀").strip()
        for form, key, value in [
            ("text", "é😀", "text"),
            ("literal", "(1,2)", "literal"),
            ("hex", "00FF", "hex"),
            ("id", key_id, "text"),
        ]:
            _, found = self.node.look_up({"key": key, "as": form})
            self.assertEqual([item["value"] for item in found["items"]], [value])
            self.assertEqual([holder["state"] for holder in found["holders"]], ["latest"])
        status, found = self.node.look_up({"key": "other"})
        self.assertEqual((status, found["outcome"], found["items"]), (200, "absent", []))

    def test_bad_requests_are_told_why(self):
        bodies = [[], {"key": 5}, {"key": "k", "as": "file"}, {"key": "zz", "as": "id"}]
        for body in bodies + [{"key": "k", "offset": offset} for offset in [-1, "1", 0.5]]:
            status, answer = self.node.look_up(body)
            self.assertEqual((status, answer["error"]["code"] != ""), (400, True), body)
        for method, path, status, text in [
            ("GET", "/api/records?limit=0", 400, "limit"),
            ("GET", "/api/records?from=zz", 400, "from"),
            ("GET", "/api/records?from=" + "c1" * 21, 400, "position"),
            ("GET", "/api/records?page=2", 400, "page"),
            ("GET", "/nothing", 404, "/nothing"),
            ("GET", "/api/lookup", 405, "POST"),
            ("DELETE", "/api/records", 405, "GET"),
            ("POST", "/api/lookup", 415, "application/json"),
        ]:
            response = self.node.request(path, method)
            self.assertEqual(response.status, status, path)
            self.assertIn(text, response.text)


class Guard(AdminTest):
    def test_only_known_names_are_served(self):
        node = self.admin_daemon("--admin-name", "Seed.Test.")
        for host in ["localhost:1", "LOCALHOST.", "127.0.0.2", "[::1]:80", "[::1]", "seed.test:80"]:
            self.assertEqual(node.request("/", headers={"Host": host}).status, 200, host)
        for host in ["other.test", "127.0.0.1.other.test:80", "localhost.other.test"]:
            for path in READ_PATHS:
                response = node.request(path, headers={"Host": host})
                self.assertEqual(response.status, 403, (host, path))
                self.assertIn("--admin-name", response.text)

    def test_other_sites_can_only_link_to_the_page(self):
        node = self.admin_daemon()
        for headers in [
            {"Origin": "http://other.test"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
            {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
        ]:
            statuses = {node.request(path, headers=headers).status for path in READ_PATHS}
            statuses.add(node.request("/api/lookup", "POST", headers=headers).status)
            self.assertEqual(statuses, {403}, headers)
        link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
        self.assertEqual(node.request("/", headers=link).status, 200)
        self.assertEqual(node.request("/api/export", headers=link).status, 403)
        self.assertEqual(node.request("/", headers={"Origin": f"http://{node.admin}"}).status, 200)

    def test_every_answer_forbids_framing_and_sniffing(self):
        node = self.admin_daemon()
        for path in [*READ_PATHS, "/nothing"]:
            headers = node.request(path).headers
            for rule in ["default-src 'none'", "frame-ancestors 'none'"]:
                self.assertIn(rule, headers["Content-Security-Policy"])
            self.assertEqual(headers["X-Content-Type-Options"], "nosniff")
            self.assertNotIn("Access-Control-Allow-Origin", headers)


class Server(AdminTest):
    def connect(self, node, request=b""):
        client = socket.create_connection(("127.0.0.1", node.admin_port), PATIENCE)
        self.addCleanup(client.close)
        client.sendall(request)
        return client

    def test_what_is_not_a_sound_request_is_refused(self):
        node = self.admin_daemon()
        for request, status in [
            (b"\x16\x03\x01 not HTTP\r\n\r\n", 400),
            (b"POST /api/lookup HTTP/1.1\r\nContent-Length: 100000\r\n\r\n", 413),
            (b"GET / HTTP/1.1\r\nLong: " + b"x" * (64 << 10), 431),
        ]:
            self.assertEqual(self.connect(node, request).recv(12), b"HTTP/1.1 %d" % status)

    def test_head_has_no_body(self):
        with self.connect(self.admin_daemon(), b"HEAD /healthz HTTP/1.0\r\n\r\n").makefile(
            "rb"
        ) as f:
            self.assertRegex(f.read(), rb"(?s)\AHTTP/1.1 200 .*Content-Length: 3\r.*\r\n\r\n\Z")

    def test_a_client_that_closes_its_sending_side_is_answered(self):
        node = self.admin_daemon()
        request = b"POST /api/lookup HTTP/1.0\r\nContent-Type: application/json\r\n"
        wait_for_swarm([node, self.daemon("--peer", node.address)])
        client = self.connect(node, request + b'Content-Length: 11\r\n\r\n{"key":"k"}')
        client.shutdown(socket.SHUT_WR)
        self.assertEqual(client.recv(12), b"HTTP/1.1 200")

    def test_stalled_clients_lock_nobody_out(self):
        node = self.admin_daemon()
        stalled = [self.connect(node) for _ in range(50)]
        self.assertEqual(node.request("/healthz").text, "ok\n")
        self.assertEqual(stalled[0].recv(1), b"")

    def test_look_ups_are_bounded_and_do_not_hold_up_a_stop(self):
        node = self.admin_daemon("--request-timeout", "1h")
        frozen = self.daemon("--peer", node.address)
        wait_for_swarm([node, frozen])
        frozen.process.send_signal(signal.SIGSTOP)
        request = b"POST /api/lookup HTTP/1.0\r\nContent-Type: application/json\r\n"
        clients = [
            self.connect(node, request + b'Content-Length: 11\r\n\r\n{"key":"k"}') for _ in range(5)
        ]
        ready, _, _ = select.select(clients, [], [], PATIENCE)
        self.assertEqual(ready[0].recv(12), b"HTTP/1.1 429")
        self.assertEqual(node.stop(), 0)

    def test_settings(self):
        options = {"program": "dhtnode"}
        for typed in ["4080", ":4080", " http://127.0.0.1:4080/"]:
            settings = self.output("--check", "--admin", typed, **options)
            self.assertIn("admin = 127.0.0.1:4080\n", settings)
        for text, arguments in [
            ("is not PORT", ["--admin", "70000"]),
            ("is not PORT", ["--admin", ""]),
            ("needs --admin", ["--admin-name", "seed.test"]),
            ("not a host name", ["--admin", "1", "--admin-name", "seed.test:1"]),
        ]:
            self.assert_fails(2, text, "--check", *arguments, **options)
        _, taken = self.port(listening=True)
        self.assert_fails(6, "in use", "--listen", "127.0.0.1:0", "--admin", taken, **options)


class Commands(AdminTest):
    def test_status_and_peers(self):
        node = self.admin_daemon()
        other = self.daemon_called(b'\x1b[2J\n\xff"odd', "--peer", node.address)
        wait_for_swarm([node, other])
        self.env = {"HIVEKAD_PEERS": other.address}
        status = self.document("status", "--admin", node.admin)
        self.assertEqual(
            (status["peer_id"], status["addresses"], status["peers"], status["healthy"]),
            (node.peer_id, [node.address], 1, True),
        )
        self.assertRegex(self.output("status", "--admin", node.admin_port), r"\ntime +\d{10}\n")

        (peer,) = self.document("peers", "--admin", f"http://{node.admin}/")["peers"]
        self.assertEqual(peer["peer_id"], other.peer_id)
        _, row = self.output("peers", "--admin", node.admin).splitlines()
        self.assertRegex(row, rf"\A{peer['node_id'][:8]}  {other.peer_id}  /ip4/127.0.0.1/tcp/\d+ ")
        self.assertTrue(row.endswith(r'\x1b[2J\n\xff"odd'), row)

    def test_a_wrong_address_is_named(self):
        class Stranger(http.server.BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

        web = http.server.HTTPServer(("127.0.0.1", 0), Stranger)
        self.addCleanup(web.server_close)
        self.addCleanup(web.shutdown)
        threading.Thread(target=web.serve_forever, args=[0.01]).start()
        node = self.admin_daemon()
        closed, silent = (self.port(listening)[1] for listening in [False, True])
        for command in ["status", "peers", "keys"]:
            self.assert_fails(3, "refused", command, "--admin", closed)
            self.assert_fails(4, silent, command, "--admin", silent, "--timeout", "50ms")
            for address in [web.server_port, node.host_port]:
                self.assert_fails(3, "not the --admin address", command, "--admin", address)
        self.assert_fails(2, "not both", "status", "--admin", node.admin, "--peer", node.address)
        self.assert_fails(2, "not both", "keys", "--admin", node.admin, "--data-dir", self.folder)
