"""Fails at once on an unreachable cluster. The engines' own clients try for minutes."""

import socket
from urllib.parse import urlsplit
from urllib.request import getproxies

from boostbench.errors import Unavailable

SECONDS = 10


def check_reachable(what: str, addresses: str, port: int, proxied: bool = False) -> None:
    """Return if any of `host[:port],...` accepts a connection.

    A client that is `proxied` obeys `https_proxy`, and so may connect where this check cannot.
    """
    if proxied and getproxies().keys() & {"http", "https", "grpc"}:
        return
    for address in addresses.split(","):
        try:
            parts = urlsplit(f"//{address}")
            socket.create_connection((parts.hostname, parts.port or port), SECONDS).close()
            return
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
    raise Unavailable(
        f"{what} does not answer at {addresses}: {cause}. Check the address, and that it runs."
    )
