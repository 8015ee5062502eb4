"""Machines on one slow network, made of TUN devices, since not every kernel has netem."""

import fcntl
import heapq
import itertools
import os
import random
import select
import struct
import threading
import time

from namespaces import Machine, ip

TUNSETIFF = 0x400454CA
TUN_WITHOUT_HEADERS = 0x1001
BUFFER_SECONDS = 0.1


class Wire:
    """One direction of a machine's link. It drops what its buffer has no room for."""

    def __init__(self):
        self.bits_per_second = None
        self.loss = 0
        self.bytes = 0
        self._free_at = 0

    def carry(self, packet, now, choose):
        """When the packet is through, or None if it is lost."""
        if self._free_at - now > BUFFER_SECONDS or (self.loss and choose.random() < self.loss):
            return None
        self.bytes += len(packet)
        if self.bits_per_second is None:
            return now
        self._free_at = max(self._free_at, now) + 8 * len(packet) / self.bits_per_second
        return self._free_at


class Host(Machine):
    def __init__(self, number, mtu):
        super().__init__()
        self.address = f"10.8.0.{number + 1}"
        self.up, self.down = Wire(), Wire()
        with self:
            self.device = os.open("/dev/net/tun", os.O_RDWR)
            request = struct.pack("16sH22x", b"line", TUN_WITHOUT_HEADERS)
            fcntl.ioctl(self.device, TUNSETIFF, request)
            ip(
                f"address add {self.address}/24 dev line",
                f"link set line mtu {mtu} txqueuelen 5000 up",
            )

    def limit(self, bits_per_second):
        self.up.bits_per_second = self.down.bits_per_second = bits_per_second


class DelayLine:
    """Passes each packet through its sender's link, half a round trip, and its receiver's link."""

    def __init__(self, count, round_trip, mtu=9000):
        self.machines = [Host(number, mtu) for number in range(count)]
        self.addresses = [host.address for host in self.machines]
        # How well the thread keeps up: the packets delivered, and the sum of their lateness.
        self.packets, self.seconds_late = 0, 0
        self._is_open = True
        self._thread = threading.Thread(target=self._carry, args=[round_trip / 2, mtu])
        self._thread.start()

    def set_loss(self, share):
        for host in self.machines:
            host.up.loss = share

    def close(self):
        self._is_open = False
        self._thread.join()
        for host in self.machines:
            os.close(host.device)

    def _carry(self, delay, mtu):
        senders = {host.device: host for host in self.machines}
        choose, order = random.Random(1), itertools.count()
        # When it is due, a tie-breaker, whether it has passed the receiver's link, and the packet.
        under_way = []
        while self._is_open:
            pause = max(0, under_way[0][0] - time.monotonic()) if under_way else delay
            for device in select.select(senders, [], [], pause)[0]:
                packet = os.read(device, mtu)
                # The last byte of an IPv4 packet's destination.
                if packet[0] >> 4 != 4 or not 0 < packet[19] <= len(senders):
                    continue
                if sent := senders[device].up.carry(packet, time.monotonic(), choose):
                    heapq.heappush(under_way, (sent + delay, next(order), False, packet))
            while under_way and under_way[0][0] <= time.monotonic():
                due, _, has_arrived, packet = heapq.heappop(under_way)
                receiver = self.machines[packet[19] - 1]
                if has_arrived:
                    self.packets += 1
                    self.seconds_late += time.monotonic() - due
                    os.write(receiver.device, packet)
                elif due := receiver.down.carry(packet, due, choose):
                    heapq.heappush(under_way, (due, next(order), True, packet))
