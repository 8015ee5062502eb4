"""Network namespaces that stand for machines. They have no way out."""

import ctypes
import os
import subprocess

CLONE_NEWNET = 0x40000000


def call_libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name} failed")


class Machine:
    """A new network namespace. Processes that are started inside `with` run in it."""

    def __init__(self):
        self.outer = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        call_libc("unshare", CLONE_NEWNET)
        self.inner = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self.inner}"
        ip("link set lo up")
        self.__exit__()

    def __enter__(self):
        call_libc("setns", self.inner, CLONE_NEWNET)

    def __exit__(self, *_):
        call_libc("setns", self.outer, CLONE_NEWNET)


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def lan(*hosts):
    """Makes a machine for each list of addresses, all on one switch, which is returned last."""
    switch, machines = Machine(), [Machine() for _ in hosts]
    with switch:
        ip("link add switch type bridge", "link set switch up")
        for number, machine in enumerate(machines):
            ip(
                f"link add port{number} type veth peer name eth0 netns {machine.path}",
                f"link set port{number} master switch up",
            )
    for machine, addresses in zip(machines, hosts, strict=True):
        with machine:
            for one in addresses:
                # An IPv6 address would otherwise spend a second looking for a duplicate.
                ip(f"address add {one} dev eth0 {'nodad' if ':' in one else ''}")
            ip("link set eth0 up")
    return [*machines, switch]


def home_behind(router, keeps_ports):
    """Makes a machine that reaches the router's eth0 through a NAT, which drops all the rest."""
    home = Machine()
    rules = f"""
    table ip nat {{
      chain out {{
        type nat hook postrouting priority 100;
        oifname eth0 masquerade {"" if keeps_ports else "fully-random"};
      }}
      chain in {{ type filter hook input priority 0; iifname eth0 drop; }}
    }}
    """
    with router:
        ip(
            f"link add inside type veth peer name eth0 netns {home.path}",
            "address add 192.168.7.1/24 dev inside",
            "link set inside up",
        )
        with open("/proc/sys/net/ipv4/ip_forward", "w") as forwarding:
            forwarding.write("1")
        subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)
    with home:
        ip(
            "address add 192.168.7.2/24 dev eth0",
            "link set eth0 up",
            "route add default via 192.168.7.1",
        )
    return home
