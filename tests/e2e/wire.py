"""Makes packets and capture files."""
import ipaddress
import struct

FIN, SYN, RESET, ACK = 1, 2, 4, 16
CLIENT, SERVER = 0, 1
EPOCH = 1_700_000_000


def ip(source, target, payload, protocol=6, number=0, offset=0, more=False):
    source, target = (ipaddress.ip_address(address).packed for address in (source, target))
    if len(source) == 4:
        flags = more << 13 | offset // 8
        head = struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(payload), number, flags, 64, protocol, 0)
        return head + source + target + payload
    if offset or more:
        payload = struct.pack("!BBHI", protocol, 0, offset | more, number) + payload
        protocol = 44
    return struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + source + target + payload


def ether_type(packet):
    return b"\x08\x00" if packet[0] >> 4 == 4 else b"\x86\xdd"


def ethernet(payload, kind=None):
    return (b"\2\0\0\0\0\1\2\0\0\0\0\2" + (kind or ether_type(payload)) + payload).ljust(60, b"\0")


def udp(port, payload):
    return struct.pack("!HHHH", 50000, port, 8 + len(payload), 0) + payload


class Segment:
    def __init__(self, connection, side, seq, ack, flags, data=b""):
        self.connection, self.side, self.flags, self.data = connection, side, flags, data
        self.seq, self.ack = seq, ack

    def tcp(self):
        ports = self.connection.ports[self.side], self.connection.ports[1 - self.side]
        numbers = self.seq % 2**32, self.ack % 2**32
        return struct.pack("!HHIIBBHI", *ports, *numbers, 5 << 4, self.flags, 65535, 0) + self.data

    def ip(self, payload=None, **options):
        hosts = self.connection.hosts
        return ip(hosts[self.side], hosts[1 - self.side], payload or self.tcp(), **options)

    def fragments(self, size, number):
        whole = self.tcp()
        return [
            self.ip(whole[at : at + size], number=number, offset=at, more=at + size < len(whole))
            for at in range(0, len(whole), size)
        ]


class Connection:
    """Each method returns its segments, and adds them to `segments`."""

    def __init__(self, port=40000, hosts=("10.0.0.1", "10.0.0.2"), service=8123, first=(7, 9000)):
        self.hosts, self.ports, self.next = hosts, (port, service), list(first)
        self.segments = []
        self.flag(CLIENT, SYN)
        self.flag(SERVER, SYN | ACK)

    def flag(self, side, flags, data=b""):
        self.segments.append(Segment(self, side, self.next[side], self.next[1 - side], flags, data))
        self.next[side] += len(data) + bool(flags & (SYN | FIN))
        return self.segments[-1]

    def say(self, side, data, size=lambda: 1400):
        made, at = [], 0
        while at < len(data):
            made.append(self.flag(side, ACK, data[at : at + size()]))
            at += len(made[-1].data)
        return made

    def talk(self, turns, size=lambda: 1400):
        """Says each (side, bytes) and closes. Returns every segment."""
        for side, data in turns:
            self.say(side, data, size)
        self.flag(SERVER, FIN | ACK)
        self.flag(CLIENT, FIN | ACK)
        return self.segments


def pcap(frames, link=1, step=0.0001, snap=262144):
    """A frame may be a Segment. A number among them is a pause, in seconds."""
    parts, time = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, snap, link)], 0
    for frame in frames:
        if isinstance(frame, (int, float)):
            time += round(frame * 1e6)
            continue
        frame = ethernet(frame.ip()) if isinstance(frame, Segment) else frame
        kept = frame[:snap]
        parts += [
            struct.pack("<IIII", EPOCH + time // 10**6, time % 10**6, len(kept), len(frame))
        ]
        parts += [kept]
        time += round(step * 1e6)
    return b"".join(parts)


def request(path="/", method="GET", fields=""):
    return f"{method} {path} HTTP/1.1\r\nHost: example.test:8123\r\n{fields}\r\n".encode()


def response(body, kind="text/plain", fields="", status="200 OK"):
    head = f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\n{fields}"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def chunked(pieces, kind="text/plain"):
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nTransfer-Encoding: chunked\r\n\r\n"
    return head.encode() + b"".join(b"%x\r\n%s\r\n" % (len(p), p) for p in [*pieces, b""])


def get(body, path="/", **options):
    return [(CLIENT, request(path)), (SERVER, response(body, **options))]


def dotted(message):
    return (b"\n" + message).replace(b"\n.", b"\n..")[1:] + b".\r\n"


def smtp(*messages):
    turns = [(SERVER, b"220 mx.test\r\n"), (CLIENT, b"EHLO client.test\r\n")]
    for message in messages:
        turns += [
            (CLIENT, b"MAIL FROM:<from@a.test> SIZE=9\r\nRCPT TO:<to@b.test>\r\nDATA\r\n"),
            (SERVER, b"250 ok\r\n250 ok\r\n354 go on\r\n"),
            (CLIENT, dotted(message)),
            (SERVER, b"250 queued\r\n"),
        ]
    return turns + [(CLIENT, b"QUIT\r\n")]
