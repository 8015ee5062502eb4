"""Machines on one slow network, made of TUN devices, since not every kernel has netem."""

import collections
import fcntl
import os
import select
import struct
import threading
import time

from namespaces import Machine, ip

TUNSETIFF = 0x400454CA
TUN_WITHOUT_HEADERS = 0x1001
MTU = 60_000


class DelayLine:
    """Passes each packet to its machine after half of the round trip, until it is closed."""

    def __init__(self, count, round_trip):
        self.machines = [Machine() for _ in range(count)]
        self.addresses = [f"10.8.0.{number + 1}" for number in range(count)]
        self._devices = list(map(self._plug_in, self.machines, self.addresses))
        self._is_open = True
        self._thread = threading.Thread(target=self._carry, args=[round_trip / 2])
        self._thread.start()

    def close(self):
        self._is_open = False
        self._thread.join()
        for device in self._devices:
            os.close(device)

    @staticmethod
    def _plug_in(machine, address):
        with machine:
            device = os.open("/dev/net/tun", os.O_RDWR)
            fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"line", TUN_WITHOUT_HEADERS))
            ip(f"address add {address}/24 dev line", f"link set line mtu {MTU} up")
        return device

    def _carry(self, delay):
        under_way = collections.deque()
        while self._is_open:
            pause = max(0, under_way[0][0] - time.monotonic()) if under_way else delay
            for device in select.select(self._devices, [], [], pause)[0]:
                packet = os.read(device, MTU)
                # The last byte of an IPv4 packet's destination.
                if packet[0] >> 4 == 4 and 0 < packet[19] <= len(self._devices):
                    under_way.append((time.monotonic() + delay, packet))
            while under_way and under_way[0][0] <= time.monotonic():
                _, packet = under_way.popleft()
                os.write(self._devices[packet[19] - 1], packet)
