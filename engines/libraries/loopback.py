"""Restricts to loopback the ports that a library opens on every interface.

This imports nothing of boostbench, because it is also pickled whole for Spark's workers.
"""

import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

# macOS's options, from <netinet/in.h> and <netinet6/in6.h>.
IP_BOUND_IF, IPV6_BOUND_IF = 25, 125


@contextmanager
def restricted(handshake: AbstractContextManager[object]) -> Iterator[None]:
    """Enter `handshake`, then bind the ports that it left open to the loopback interface."""
    before = {port for port, _ in _open_ports()}
    with handshake:
        for port, listener in _open_ports():
            if port not in before:
                _bind_to_loopback(listener)
        yield


def _open_ports() -> Iterator[tuple[int, socket.socket]]:
    """This process's TCP sockets that are bound to every interface. Each is valid for one step."""
    for number in [int(entry.name) for entry in Path("/dev/fd").iterdir()]:
        # Most are not sockets, and another thread may have closed one since.
        with suppress(OSError):
            found = socket.socket(fileno=number)
            try:
                tcp = found.type == socket.SOCK_STREAM
                if tcp and found.family in (socket.AF_INET, socket.AF_INET6):
                    host, port = found.getsockname()[:2]
                    if port and host in ("0.0.0.0", "::"):
                        yield port, found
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
