"""Where nodes listen and what they announce, on machines that share a switch."""

import os
import re
import socket
import struct
import subprocess
import threading

from daemons import BIN, environment, wait_until
from model_files import safetensors, weights
from namespaces import Machine, ip, lan
from programs import wait_for_swarm
from rig import HELPERS, StressTest, holders


def listeners():
    """The hosts on which anything listens, on this machine."""
    lines = subprocess.check_output(["ss", "-Hltn"], text=True).splitlines()
    return {line.split()[3].rsplit(":", 1)[0] for line in lines}


def add_bridges(count):
    for number in range(count):
        ip(
            f"link add docker{number} type bridge",
            f"address add 172.17.{number}.1/24 dev docker{number}",
            f"link set docker{number} up",
        )


class AddressTest(StressTest):
    def echo_node(self, seed):
        """A library node with default options. Gives its addresses."""
        return self.start("member", "echo", seed).stdout.readline().split()

    def assert_echoes(self, address, seed):
        peer = address.split("/")[-1]
        self.assertEqual(self.output("call", peer, "echo", "hi", "--peer", seed.address), "hi\n")

    def serve(self, seed):
        """Gives the schema hash."""
        self.model = self.file("model.safetensors", safetensors(weights()))
        command = [BIN / "dhttool", "serve", self.model, "--peer", seed.address]
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment()
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process.stdout.readline().decode().strip()

    def assert_fetches(self, schema, seed):
        done = self.call("fetch", schema, "--output", self.folder / "out", "--peer", seed.address)
        self.assertEqual(done.returncode, 0, done.stderr)

    def offers_relay(self, address):
        """Asks it for a peer that it does not have."""
        circuit = f"{address}/p2p-circuit/p2p/QmYyQSo1c1Ym7orWxLYvCrM2EmxFTANf8wXmmE7DWjhx5N"
        return "does not offer" not in self.call("get", "k", "--peer", circuit).stderr


class Defaults(AddressTest):
    def work_with_defaults(self, *addresses):
        first, second, third, _ = lan(*([address] for address in addresses))
        with first:
            seed = self.daemon(listen="4001")
        self.assertIn(addresses[0].split("/")[0], seed.address)
        self.assertIn("anybody who can reach this node can read and write", seed.log)
        with second:
            node = self.echo_node(seed)[0]
            schema = self.serve(seed)
            self.assertEqual(listeners(), {"0.0.0.0", "[::]"})
        with third:
            self.assert_echoes(node, seed)
            self.assert_fetches(schema, seed)
            self.output("store", "k", "v", "--peer", seed.address)
            self.assertIn(node.split("/")[-1], holders("k", seed))
            self.assertTrue(self.offers_relay(seed.address))
            self.assertFalse(self.offers_relay(node))

    def test_with_a_seed_on_another_host(self):
        self.work_with_defaults("10.1.0.1/24", "10.1.0.2/24", "10.1.0.3/24")

    def test_on_hosts_with_only_ipv6(self):
        self.work_with_defaults("fd00::1/64", "fd00::2/64", "fd00::3/64")

    def test_a_swarm_on_loopback_stays_there(self):
        host, _ = lan(["10.1.0.1/24"])
        with host:
            seed = self.daemon()
            self.echo_node(seed)
            self.serve(seed)
            self.assertEqual(listeners(), {"127.0.0.1"})
        self.assertNotIn("anybody", seed.log)

    def test_so_does_a_node_that_meets_its_own_machines_other_address(self):
        host, _ = lan(["10.1.0.1/24"])
        with host:
            seed = self.daemon(listen="0.0.0.0:4001")
            other = self.daemon("--peer", "10.1.0.1:4001", listen="10.1.0.1:0")
            wait_for_swarm([seed, other])
            seed.address = "127.0.0.1:4001"
            (node,) = self.echo_node(seed)
            self.assertIn("/127.0.0.1/", node)
            self.assert_echoes(node, other)

    def test_a_local_seed_may_lead_to_a_swarm_beyond(self):
        here, there, _ = lan(["10.1.0.1/24"], ["10.1.0.2/24"])
        with there:
            far = self.daemon(listen="4001")
        with here:
            near = self.daemon("--peer", far.address, listen="4001")
            wait_for_swarm([near, far])
            near.address = "localhost:4001"
            node = self.echo_node(near)[0]
            schema = self.serve(near)
        with there:
            self.assert_echoes(node, far)
            self.assert_fetches(schema, far)

    def test_a_node_that_is_kept_on_loopback_is_no_replica_of_a_swarm_beyond(self):
        here, there, _ = lan(["10.1.0.1/24"], ["10.1.0.2/24"])
        with there:
            far = self.daemon(listen="4001")
        with here:
            near = self.daemon("--peer", far.address)
            wait_until(lambda: "listens only on loopback" in near.log, "it has noticed")
            self.assertEqual(
                self.document("store", "k", "v", "--peer", near.address)["replicas"], 1
            )
            self.assertEqual(holders("k", near), [far.peer_id])


class Interfaces(AddressTest):
    def test_bridges_do_not_hide_the_real_interface(self):
        first, second, third, _ = lan(["10.1.0.1/24"], [], ["10.1.0.3/24"])
        with first:
            seed = self.daemon(listen="4001")
        with second:
            add_bridges(24)
            # A later interface is listed later.
            ip("link add link eth0 name real type macvlan", "link set real up")
            ip("address add 10.1.0.2/24 dev real")
            node = self.echo_node(seed)[0]
        self.assertIn("/10.1.0.2/", node)
        with third:
            ip("route add default via 10.1.0.1")  # so that a dial to a bridge hangs
            self.assertEqual(
                self.document("store", "k", "v", "--peer", seed.address)["replicas"], 2
            )
            self.assert_echoes(node, seed)

    def announced(self, node):
        found = self.document("status", "--peer", f"127.0.0.1:{node.host_port.split(':')[-1]}")
        return {address.split("/")[2] for address in found["addresses"]} - {"127.0.0.1", "::1"}

    def test_they_are_followed_as_they_come_and_go(self):
        host, _ = lan(["10.1.0.1/24"])
        with host:
            node = self.daemon(listen="4001")
            ip("address add 10.2.0.1/24 dev eth0", "address delete 10.1.0.1/24 dev eth0")
            wait_until(lambda: self.announced(node) == {"10.2.0.1"}, "it has noticed", 0.25)

    def test_a_node_that_cannot_list_them_learns_from_its_connections(self):
        first, second, third, _ = lan(["10.1.0.1/24"], ["10.1.0.2/24"], ["10.1.0.3/24"])
        with first:
            seed = self.daemon(listen="4001")
        with second:
            blind = {"LD_PRELOAD": str(HELPERS / "libno_interfaces.so")}
            node = self.daemon("--peer", seed.address, listen="4001", env=blind)
        self.assertIn("/127.0.0.1/", node.addresses[-1])
        with third:
            wait_for_swarm([seed])
            wait_until(
                lambda: self.document("store", "k", "v", "--peer", seed.address)["replicas"] == 2,
                "it can be dialled",
            )


class NameServer(threading.Thread):
    """Answers questions for TXT records, on this machine's loopback."""

    def __init__(self, records):
        super().__init__(daemon=True)
        self.records = records
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 53))
        self.start()

    def run(self):
        while True:
            query, asker = self.socket.recvfrom(512)
            question = query[12 : query.index(0, 12) + 5]
            name = re.sub(rb"[\x00-\x1f]", b".", question[1:-5]).decode()
            texts = self.records.get(name, [])
            answer = query[:2] + struct.pack(">5H", 0x8180, 1, len(texts), 0, 0) + question
            for text in map(str.encode, texts):
                pieces = b"".join(bytes([len(piece)]) + piece for piece in (text[:20], text[20:]))
                answer += struct.pack(">3HIH", 0xC00C, 16, 1, 60, len(pieces)) + pieces
            self.socket.sendto(answer, asker)


class Forms(AddressTest):
    def test_dnsaddr(self):
        resolver = self.file("resolv.conf", "nameserver 127.0.0.1\n")
        target = os.path.realpath("/etc/resolv.conf")
        subprocess.run(["mount", "--bind", resolver, target], check=True)
        self.addCleanup(subprocess.run, ["umount", target], check=True)
        with Machine():
            seed, other = self.daemon(), self.daemon()
            by_name = seed.address.replace("/ip4/127.0.0.1/", "/dns4/localhost/")
            NameServer(
                {
                    "_dnsaddr.seed.test": ["spf=no", "dnsaddr=/dnsaddr/inner.test"],
                    "_dnsaddr.inner.test": [
                        "dnsaddr=/dnsaddr/seed.test",
                        "dnsaddr=/ip4/127.0.0.1/udp/1/quic-v1",
                        f"dnsaddr={other.address}",
                        f"dnsaddr={by_name}",
                    ],
                }
            )
            self.output("store", "k", "other", "--peer", "/dnsaddr/seed.test")
            self.assertEqual(self.output("get", "k", "--peer", other.address), "other\n")
            exact = f"/dnsaddr/seed.test/p2p/{seed.peer_id}"
            self.output("store", "k", "seed", "--peer", exact)
            self.assertEqual(self.output("get", "k", "--peer", seed.address), "seed\n")
            self.assertNotIn("failed", self.output("doctor", "--peer", exact))
            self.assert_fails(3, "_dnsaddr.none.test", "get", "k", "--peer", "/dnsaddr/none.test")

    def test_a_link_local_address_with_its_zone(self):
        first, second, _ = lan(["fe80::1/64"], ["fe80::2/64"])
        with first:
            self.daemon(listen="4001")
        with second:
            self.output("store", "k", "v", "--peer", "[fe80::1%eth0]:4001")
            found = self.output("get", "k", "--peer", "/ip6zone/eth0/ip6/fe80::1/tcp/4001")
        self.assertEqual(found, "v\n")
