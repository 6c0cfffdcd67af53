"""Restricts to loopback the ports that a library opens on every interface.

This imports only `pausing` of boostbench, because both are also pickled whole for Spark's workers.
"""

import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from boostbench.engines.libraries import pausing

# macOS's options, from <netinet/in.h> and <netinet6/in6.h>.
IP_BOUND_IF, IPV6_BOUND_IF = 25, 125


@contextmanager
def restricted(handshake: AbstractContextManager[object]) -> Iterator[None]:
    """Enter `handshake`, then bind the ports that it left open to the loopback interface."""
    before = {port for port, _ in _open_ports()}
    with ExitStack() as stack:
        with pausing.forbidden():
            stack.enter_context(handshake)
        for port, listener in _open_ports():
            if port not in before:
                _bind_to_loopback(listener)
        yield
        # The ranks take leave in the same way.
        with pausing.forbidden():
            stack.close()


def clear_timeouts(ports: set[int]) -> None:
    """Let the connections to and from the given ports wait without limit, and so be paused."""
    for found in _tcp_sockets():
        with suppress(OSError):
            if ports & {found.getsockname()[1], found.getpeername()[1]}:
                found.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 0))


def _open_ports() -> Iterator[tuple[int, socket.socket]]:
    """This process's TCP sockets that are bound to every interface."""
    for found in _tcp_sockets():
        with suppress(OSError):
            host, port = found.getsockname()[:2]
            if port and host in ("0.0.0.0", "::"):
                yield port, found


def _tcp_sockets() -> Iterator[socket.socket]:
    """This process's. Each is valid for one step."""
    for number in [int(entry.name) for entry in Path("/dev/fd").iterdir()]:
        # Most are not sockets, and another thread may have closed one since.
        with suppress(OSError):
            found = socket.socket(fileno=number)
            try:
                tcp = found.type == socket.SOCK_STREAM
                if tcp and found.family in (socket.AF_INET, socket.AF_INET6):
                    yield found
            finally:
                found.detach()


def _bind_to_loopback(listener: socket.socket) -> None:
    try:
        if sys.platform == "linux":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        elif listener.family == socket.AF_INET:
            listener.setsockopt(socket.IPPROTO_IP, IP_BOUND_IF, socket.if_nametoindex("lo0"))
        else:
            listener.setsockopt(socket.IPPROTO_IPV6, IPV6_BOUND_IF, socket.if_nametoindex("lo0"))
    except OSError as error:
        # Linux before 5.7 allows this only to root, and the fit has to run there too.
        print(f"A rank's port stays open on every interface: {error}", file=sys.stderr)
