"""Just enough of Pulsar's protocol to do what no client library would: many thousands of commands
at once, and reading nothing."""

import selectors
import socket
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from urllib.parse import urlsplit

from processes import TOOL_LIMIT_S, Failed


class Type(IntEnum):
    """Of a command, and the number of its field in the envelope."""

    CONNECT = 2
    SUBSCRIBE = 4
    PRODUCER = 5
    SEND = 6
    SEND_RECEIPT = 7
    MESSAGE = 9
    ACK = 10
    FLOW = 11
    SUCCESS = 13
    ERROR = 14
    PRODUCER_SUCCESS = 17
    PING = 18
    PONG = 19
    REDELIVER = 20
    GET_TOPICS = 32
    TOPICS = 33
    NEW_TXN = 50
    NEW_TXN_RESPONSE = 51
    WATCH = 64
    WATCH_SUCCESS = 65
    WATCH_UPDATE = 66


EXCLUSIVE, SHARED, FAILOVER, KEY_SHARED = range(4)
Fields = dict[int, int | str | bytes]

# With more, a round of many connections takes so long that the broker finds them stalled.
SENT_AT_ONCE = 256 * 1024


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def encode(fields: Fields) -> bytes:
    out = b""
    for number, value in fields.items():
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def frame(kind: Type, fields: Fields | bytes, message: bytes = b"") -> bytes:
    command = encode({1: kind, kind: fields if isinstance(fields, bytes) else encode(fields)})
    return struct.pack(">II", 4 + len(command) + len(message), len(command)) + command + message


def subscribe(
    number: int, kind: int, name: str = "sub", topic: str = "t", priority: int = 0, avro: str = ""
) -> bytes:
    """From the earliest message."""
    fields: Fields = {1: topic, 2: name, 3: kind, 4: number, 5: number, 6: f"c{number}"}
    schema: Fields = {12: encode({1: "s", 3: avro, 4: 4})} if avro else {}
    return frame(Type.SUBSCRIBE, fields | {7: priority} | schema | {13: 1})


def flow(number: int, permits: int) -> bytes:
    return frame(Type.FLOW, {1: number, 2: permits})


def ack(number: int, ids: Iterable[tuple[int, int]]) -> bytes:
    """One frame for all these pairs of a ledger id and an entry id."""
    listed = b"".join(encode({3: encode({1: ledger, 2: entry})}) for ledger, entry in ids)
    return frame(Type.ACK, encode({1: number, 2: 0}) + listed)


def producer(number: int, topic: str = "t") -> bytes:
    return frame(Type.PRODUCER, {1: topic, 2: number, 3: number})


def send(number: int, sequence: int, payload: bytes) -> bytes:
    metadata = encode({1: f"p{number}", 2: sequence, 3: 1})
    message = struct.pack(">I", len(metadata)) + metadata + payload
    return frame(Type.SEND, {1: number, 2: sequence}, message)


class Connection:
    """Counts the frames that arrive, by their type."""

    def __init__(self, url: str) -> None:
        self.socket = socket.create_connection(("127.0.0.1", urlsplit(url).port or 0))
        self.socket.sendall(frame(Type.CONNECT, {1: "raw", 4: 21}))
        self.socket.setblocking(False)
        self.unsent = memoryview(b"")
        self.unparsed = bytearray()
        self.seen: Counter[int] = Counter()

    def queue(self, data: bytes) -> None:
        self.unsent = memoryview(bytes(self.unsent) + data if self.unsent else data)

    def ask(self, commands: Iterable[bytes], answer: Type, count: int) -> None:
        """Sends them, and reads until `count` more frames of the type `answer` have come."""
        wanted = self.seen[answer] + count
        self.queue(b"".join(commands))
        exchange([self], lambda: self.seen[answer] >= wanted and not self.unsent)

    def tell(self, commands: Iterable[bytes] = ()) -> None:
        """Sends them, and waits until the broker has taken them in."""
        self.ask([*commands, frame(Type.PING, {})], Type.PONG, 1)

    def read(self) -> None:
        data = self.socket.recv(2**20)
        if not data:
            raise Failed("the broker closed a connection")
        self.unparsed += data
        at = 0
        while len(self.unparsed) - at >= 10:
            size, _, _, kind = struct.unpack_from(">IIBB", self.unparsed, at)
            if len(self.unparsed) - at < 4 + size:
                break
            if kind == Type.ERROR:
                raise Failed(f"refused: {bytes(self.unparsed[at + 16 : at + 4 + size])!r}")
            self.seen[kind] += 1
            at += 4 + size
        del self.unparsed[:at]


def exchange(
    connections: Sequence[Connection], done: Callable[[], bool], quiet_s: float | None = None
) -> None:
    """Writes and reads until `done`, or until nothing has moved for `quiet_s`."""
    with selectors.DefaultSelector() as selector:
        for each in connections:
            selector.register(each.socket, selectors.EVENT_READ | selectors.EVENT_WRITE, each)
        while not done():
            ready = selector.select(quiet_s or TOOL_LIMIT_S)
            if not ready and quiet_s:
                return
            if not ready:
                raise Failed("the broker did not answer")
            for key, events in ready:
                each = key.data
                if events & selectors.EVENT_READ:
                    each.read()
                if events & selectors.EVENT_WRITE and each.unsent:
                    each.unsent = each.unsent[each.socket.send(each.unsent[:SENT_AT_ONCE]) :]
                elif events & selectors.EVENT_WRITE:
                    selector.modify(each.socket, selectors.EVENT_READ, each)
