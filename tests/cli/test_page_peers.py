"""What the status page says of peers that are lost, failing or slow."""

import contextlib
import re
import signal
import socket
import threading
import time

from browsers import PageTest, expect
from daemons import wait_until


def row_of(page, peer):
    return page.locator("#peers tbody tr", has_text=peer.peer_id)


def pass_late(source, target):
    """The delay makes a round trip take 0.6 s, which the daemon calls slow."""
    with source, contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            time.sleep(0.3)
            target.sendall(data)


class Peers(PageTest):
    def slow_link_to(self, daemon):
        """The HOST:PORT of a proxy that takes one connection."""
        listener, address = self.port(listening=True)

        def connect():
            near, _ = listener.accept()
            far = socket.create_connection(tuple(daemon.host_port.split(":")))
            threading.Thread(target=pass_late, args=[near, far], daemon=True).start()
            pass_late(far, near)

        threading.Thread(target=connect, daemon=True).start()
        return address

    def test_a_page_opened_after_a_seed_lost_its_peers_warns(self):
        seed, peers = self.seed_with_peers(7)
        for peer in peers:
            peer.close()
        wait_until(lambda: seed.api("status")["peers"] == 0, "the seed has noticed")
        page = self.open(seed.admin)
        expect(page.locator("#health")).to_have_text("Degraded")
        warning = re.compile(r"lost 7 peers .*\ds ago, and has none left")
        expect(page.locator("#problems")).to_contain_text(warning)
        for peer in peers:
            expect(row_of(page, peer)).to_contain_text(re.compile(r"lost \d+s ago.*refused"))
        expect(page.locator("#ring circle.bad")).to_have_count(7)
        self.assert_fits_a_phone(page, page.locator("#peers .reason"))

    def test_a_frozen_peer_is_failing_and_then_lost_until_it_is_back(self):
        seed, (frozen, *_) = self.seed_with_peers(5, "--replicas", "6", "--request-timeout", "10s")
        # A node that has records pings the other holders every few seconds.
        self.output("store", "k", "v", "--peer", seed.address)
        page = self.open(seed.admin)
        state = row_of(page, frozen).locator(".state")
        expect(state).to_have_text("ok")
        frozen.process.send_signal(signal.SIGSTOP)
        expect(state).to_contain_text(re.compile(r"failing.*no answer for \d"))
        expect(page.locator("#peers tbody tr").first).to_contain_text(frozen.peer_id)
        self.assert_fits_a_phone(page, state)
        expect(state).to_contain_text(re.compile(r"lost .* ago.*no answer in \d"))
        expect(page.locator("#problems")).to_contain_text("and has 4 left")
        self.assert_fits_a_phone(page, state)
        frozen.process.send_signal(signal.SIGCONT)
        expect(state).to_have_text("ok")
        expect(page.locator("#health")).to_have_text("Healthy")

    def test_one_loss_among_many_is_marked_but_is_no_alarm(self):
        seed, (killed, stopped, *_) = self.seed_with_peers(6)
        stopped.stop()
        killed.close()
        page = self.open(seed.admin)
        expect(page.locator("#tiles")).to_contain_text("1 lately lost")
        expect(row_of(page, killed)).to_contain_text("lost")
        expect(row_of(page, stopped)).to_have_count(0)
        expect(page.locator("#health")).to_have_text("Healthy")

    def test_a_slow_peer_is_marked_and_the_table_sorts(self):
        far = self.daemon("--request-timeout", "30s")
        node = self.admin_daemon("--peer", self.slow_link_to(far), "--request-timeout", "30s")
        peers = [far, *(self.daemon("--peer", node.address) for _ in range(3))]
        page = self.open(node.admin)
        expect(row_of(page, far)).to_contain_text(re.compile("slow.*answers take over 0.5s"))
        self.assert_fits_a_phone(page, row_of(page, far).get_by_text(re.compile(r"\d ms|\d s$")))

        ids, in_order = page.locator("#peers td.id"), sorted(peer.peer_id for peer in peers)
        by_peer = page.get_by_role("button", name="Peer", exact=True)
        by_peer.click()
        expect(ids).to_have_text(in_order)
        page.keyboard.press("Enter")
        expect(ids).to_have_text(in_order[::-1])
        expect(page.locator("#peers th[aria-sort=descending]")).to_have_text("Peer")
        page.get_by_role("button", name="Round trip").dblclick()
        expect(ids.first).to_have_text(far.peer_id)
