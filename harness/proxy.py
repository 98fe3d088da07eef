"""A loopback proxy in front of a worker. It knows Faro's frames, so a fault can strike at an exact request."""

import contextlib
import socket
import struct
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from io import BufferedIOBase

from harness.servers import LOOPBACK, free_port

PREFIX = struct.Struct("<4sIII")


class Request(IntEnum):
    HELLO = 1
    PUSH = 2
    FETCH = 3
    RENEW = 4
    STATUS = 6


@dataclass(frozen=True)
class Frame:
    raw: bytes
    #: The request that this frame is, or that it answers.
    request: Request
    #: The fields of that request, by their numbers in the protocol. One that holds its default is absent.
    fields: dict[int, int | bytes]
    is_reply: bool
    #: Whether the connection is the driver's master's, and not a task's.
    of_master: bool

    def asks(self, request: Request) -> bool:
        return self.request == request and not self.is_reply

    def answers(self, request: Request) -> bool:
        return self.request == request and self.is_reply

    def pushes_from_map(self, least: int) -> bool:
        """Whether it is a batch of a map whose index is `least` or more."""
        index = self.fields.get(3, 0)
        return self.asks(Request.PUSH) and isinstance(index, int) and index >= least

    def continues_a_fetch(self) -> bool:
        """Whether it asks for more of something that the reader has had a part of."""
        return self.asks(Request.FETCH) and 4 in self.fields


#: Gives the bytes to send in place of a frame. It may take its time, or raise `ConnectionError` to hang up.
Relay = Callable[[Frame], Iterable[bytes]]


class Proxy:
    """Listens on a port of its own, which refuses connections except between `open` and `close`."""

    def __init__(self, target_port: int, relay: Relay) -> None:
        self._port, self._target_port, self._relay = free_port(), target_port, relay
        self.address = f"{LOOPBACK.address}:{self._port}"
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()

    def open(self) -> None:
        listener = socket.create_server((LOOPBACK.address, self._port))
        with self._lock:
            self._sockets.add(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def close(self) -> None:
        with self._lock:
            _hang_up(self._sockets)
            self._sockets.clear()

    def _accept(self, listener: socket.socket) -> None:
        with listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        target = (LOOPBACK.address, self._target_port)
        with client, contextlib.suppress(OSError), socket.create_connection(target) as worker:
            with self._lock:
                self._sockets |= {client, worker}
            self._carry(client, worker)
            with self._lock:
                self._sockets -= {client, worker}

    def _carry(self, client: socket.socket, worker: socket.socket) -> None:
        _Connection(client, worker, self._relay).run()


class Tap(Proxy):
    """Passes on any bytes, TLS among them, and keeps those of each direction of each connection."""

    def __init__(self, target_port: int) -> None:
        super().__init__(target_port, lambda frame: [frame.raw])
        self.streams: list[bytearray] = []

    def _carry(self, client: socket.socket, worker: socket.socket) -> None:
        threading.Thread(target=self._copy, args=[worker, client], daemon=True).start()
        self._copy(client, worker)

    def _copy(self, source: socket.socket, sink: socket.socket) -> None:
        self.streams.append(seen := bytearray())
        with contextlib.suppress(OSError):
            while piece := source.recv(1 << 16):
                seen += piece
                sink.sendall(piece)
        _hang_up([source, sink])


class _Connection:
    """Carries one request at a time, so a reply always belongs to the latest."""

    def __init__(self, client: socket.socket, worker: socket.socket, relay: Relay) -> None:
        self._client, self._worker, self._relay = client, worker, relay
        self._request = Request.HELLO
        self._fields: dict[int, int | bytes] = {}
        self._of_master = False

    def run(self) -> None:
        replies = threading.Thread(target=self._pump, args=[self._worker, self._client], daemon=True)
        replies.start()
        self._pump(self._client, self._worker)
        replies.join()

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        is_reply = source is self._worker
        with contextlib.suppress(OSError), source.makefile("rb") as stream:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for header, raw in _frames(stream):
                if not is_reply:
                    self._note(header)
                for piece in self._relay(Frame(raw, self._request, self._fields, is_reply, self._of_master)):
                    sink.sendall(piece)
        _hang_up([source, sink])

    def _note(self, header: bytes) -> None:
        ((kind, body),) = protobuf_fields(header).items()
        self._request, self._fields = Request(kind), protobuf_fields(body)
        self._of_master |= self._request == Request.HELLO and 3 in self._fields


def _frames(stream: BufferedIOBase) -> Iterator[tuple[bytes, bytes]]:
    """The header and all the bytes of each whole frame."""
    while len(prefix := stream.read(PREFIX.size)) == PREFIX.size:
        _, header_len, payload_len, _ = PREFIX.unpack(prefix)
        rest = stream.read(header_len + payload_len)
        if len(rest) == header_len + payload_len:
            yield rest[:header_len], prefix + rest


def protobuf_fields(message: int | bytes) -> dict[int, int | bytes]:
    """The top level of a message: varints as numbers, and everything else as bytes."""
    assert isinstance(message, bytes), "the field is not a message"
    rest = iter(message)

    def varint(byte: int) -> int:
        return byte if byte < 0x80 else byte & 0x7F | varint(next(rest)) << 7

    fields: dict[int, int | bytes] = {}
    for first in rest:
        number, wire_type = divmod(varint(first), 8)
        if wire_type == 0:
            fields[number] = varint(next(rest))
        else:
            length = {1: 8, 5: 4}.get(wire_type) or varint(next(rest))
            fields[number] = bytes(next(rest) for _ in range(length))
    return fields


def _hang_up(sockets: Iterable[socket.socket]) -> None:
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
