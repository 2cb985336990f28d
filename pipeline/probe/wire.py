"""Messages, with open files attached, between the command and a warm process."""

from __future__ import annotations

import json
import socket
import struct
from collections.abc import Sequence
from typing import TypeVar

from ..formats import codec

T = TypeVar("T")

_LENGTH = struct.Struct("!Q")


def send(channel: socket.socket, message: object, files: Sequence[int] = ()) -> None:
    """Send a dataclass, with open files."""
    body = json.dumps(message, default=codec.encode).encode()
    socket.send_fds(channel, [_LENGTH.pack(len(body))], files)
    channel.sendall(body)


def receive(channel: socket.socket, kind: type[T]) -> tuple[T, list[int]]:
    """Wait for a message and its files. Raises `EOFError` once the other side is gone."""
    header, files, _, _ = socket.recv_fds(channel, _LENGTH.size, 4)
    if len(header) < _LENGTH.size:
        raise EOFError
    body = bytearray()
    (size,) = _LENGTH.unpack(header)
    while len(body) < size:
        if not (chunk := channel.recv(size - len(body))):
            raise EOFError
        body += chunk
    return codec.restore(kind, json.loads(body)), files
