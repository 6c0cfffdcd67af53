"""Fetching a URL into the cache."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import unquote

from boostbench.base import cache
from boostbench.base.redact import redacted
from boostbench.errors import InputError

if TYPE_CHECKING:
    from requests import Response

TIMEOUT_SECONDS = 30
# The messages of requests are not used, since they quote the URL with its credentials.
CAUSES = {
    "ConnectionError": "no connection to the server",
    "ConnectTimeout": "no connection to the server",
    "ReadTimeout": f"no answer in {TIMEOUT_SECONDS} seconds",
    "ChunkedEncodingError": "the connection broke before the end of the file",
    "SSLError": "the server's certificate could not be verified",
}


def download(url: str, sha256: str | None = None, *, may_change: bool = True) -> Path:
    """Return a local copy. Without a checksum, ask the server if the file has changed."""
    name = PurePosixPath(unquote(redacted(url))).name.lstrip(".") or "download"
    version = _version(url) if may_change and not sha256 else ""

    def save(folder: Path) -> None:
        digest = hashlib.sha256()
        with _get(url) as response, (folder / name).open("wb") as file:
            for chunk in response.iter_content(1 << 20):
                digest.update(chunk)
                file.write(chunk)
        check_sha256(redacted(url), digest.hexdigest(), sha256)
        (folder / ".version").write_bytes(version.encode())

    def is_current(folder: Path) -> bool:
        return (folder / name).exists() and (folder / ".version").read_bytes() == version.encode()

    key = hashlib.sha256((sha256.lower() + name if sha256 else url).encode()).hexdigest()[:32]
    return cache.entry("downloads", key, save, is_current) / name


def check_sha256(name: str, actual: str, expected: str | None) -> None:
    if expected and actual != expected.lower():
        raise InputError(
            f"{name} has the SHA-256 {actual}, not {expected}. "
            "Either the file has changed, or sha256 is wrong."
        )


def _version(url: str) -> str:
    # Not HEAD, which a presigned address does not allow. The body is left unread.
    with _get(url) as response:
        headers = [response.headers.get(key) for key in ("ETag", "Last-Modified", "Content-Length")]
    return repr(headers) if any(headers[:2]) else uuid.uuid4().hex


@contextmanager
def _get(url: str) -> Iterator["Response"]:
    import requests

    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if response.ok:
                yield response
                return
            cause = f"the server returned {response.status_code} {response.reason}"
    except requests.RequestException as error:
        cause = CAUSES.get(type(error).__name__, type(error).__name__)
    raise InputError(f"cannot download {redacted(url)}: {cause}.") from None
