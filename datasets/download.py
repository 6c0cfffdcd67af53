"""Fetching a URL into the cache."""

import hashlib
import time
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from boostbench.datasets import cache
from boostbench.datasets.urls import redacted
from boostbench.errors import InputError

TIMEOUT_SECONDS = 30


def download(url: str, sha256: str | None = None, *, changes: bool = True) -> Path:
    """Return a local copy. Without a checksum, the server is asked whether a file has changed."""
    import requests

    name = PurePosixPath(unquote(redacted(url))).name or "download"

    def get() -> requests.Response:
        response = requests.get(url, stream=True, timeout=TIMEOUT_SECONDS)
        if not response.ok:
            raise failure(f"the server said {response.status_code} {response.reason}")
        return response

    def failure(cause: object) -> InputError:
        return InputError(f"cannot download {redacted(url)}: {cause}.")

    def save(folder: Path) -> None:
        digest = hashlib.sha256()
        try:
            with get() as response, (folder / name).open("wb") as file:
                for chunk in response.iter_content(1 << 20):
                    digest.update(chunk)
                    file.write(chunk)
        except requests.RequestException as error:
            raise failure(_cause(error)) from None
        check(redacted(url), digest.hexdigest(), sha256)

    version: object = sha256 and sha256.lower()
    if changes and not sha256:
        try:
            with get() as response:
                marks = [response.headers.get(key) for key in ("ETag", "Last-Modified")]
                version = [*marks, response.headers.get("Content-Length")]
        except requests.RequestException as error:
            raise failure(_cause(error)) from None
        if not any(marks):
            version = time.time_ns()
    key = hashlib.sha256(repr((url, version)).encode()).hexdigest()[:32]
    return cache.entry("downloads", key, save, lambda folder: (folder / name).exists()) / name


def check(name: str, actual: str, expected: str | None) -> None:
    if expected and actual != expected.lower():
        raise InputError(
            f"{name} has the SHA-256 {actual}, not {expected}. "
            "Either the file has changed, or sha256 is wrong."
        )


def _cause(error: Exception) -> str:
    """Say what went wrong in our own words, since those of requests quote the address."""
    causes = {
        "ConnectionError": "no connection to the server",
        "ConnectTimeout": "no connection to the server",
        "ReadTimeout": f"no answer in {TIMEOUT_SECONDS} seconds",
        "ChunkedEncodingError": "the connection broke before the file's end",
        "SSLError": "the server's certificate could not be verified",
    }
    return causes.get(type(error).__name__, type(error).__name__)
