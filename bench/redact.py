"""Keeps credentials out of results, logs and reports."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

MASK = "***"
_WORDS = (
    r"secret|passw|pwd|token|credential|signature|authorization|(access|api|account|private).?key"
)
_SECRET_NAME = re.compile(rf"{_WORDS}|(^|[._-])(key|sig|sas|pass)($|[._-])", re.I)
_USER = re.compile(r"(?<=://)([^\s@/:]*:[^\s@]*|[^\s@/]+)@")
_ASSIGNED = re.compile(r"""([\w.-]+)=([^\s&;,"']+)""")
# Shorter values, such as `true`, would blot out words that have nothing to do with them.
_SHORTEST = 6


class Mask:
    """Knows the secrets in a suite and in the environment, and hides them wherever they appear."""

    def __init__(self, suite: dict[str, Any]) -> None:
        found = {*_secrets(suite), *_secrets(dict(os.environ), strict=True)}
        found |= {unquote(secret) for secret in found}
        found |= {form for secret in found for form in _forms(secret)}
        self._known = sorted((s for s in found if len(s) >= _SHORTEST), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._known:
            text = text.replace(secret, MASK)
        text = _USER.sub(f"{MASK}@", text)
        return _ASSIGNED.sub(
            lambda m: f"{m[1]}={MASK}" if _SECRET_NAME.search(m[1]) else m[0], text
        )

    def table(self, value: Any, secret: bool = False) -> Any:
        """Mask a suite, or part of one."""
        if isinstance(value, dict):
            return {k: self.table(v, _names_secret(k, v)) for k, v in value.items()}
        if isinstance(value, list):
            return [self.table(item, secret) for item in value]
        if secret:
            return MASK
        return self(value) if isinstance(value, str) else value


def _forms(secret: str) -> list[str]:
    """As a URI, JSON or Python would quote it, and as a log would have it, line by line."""
    return [quote(secret, ""), json.dumps(secret)[1:-1], repr(secret)[1:-1], *secret.splitlines()]


def _names_secret(key: str, value: Any) -> bool:
    return not isinstance(value, bool | dict) and bool(_SECRET_NAME.search(key))


def _secrets(value: Any, secret: bool = False, strict: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            # The environment's PWD and *_CREDENTIALS are paths.
            named = _names_secret(key, item) and not (strict and item.startswith("/"))
            yield from _secrets(item, named)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(item, secret)
    elif secret:
        yield str(value)
    elif isinstance(value, str):
        yield from (user.rpartition(":")[2] for user in _USER.findall(value))
        yield from (text for name, text in _ASSIGNED.findall(value) if _SECRET_NAME.search(name))


# After a colon that starts no port, up to the last @: people do not escape their passwords.
_LOGIN = re.compile(r"(?<=://)([^/?#:]*:(?!\d+[/?]).*|[^/?#]*)@")


def redacted(location: str) -> str:
    """Return an address without its user, password and query. A path stays as it is."""
    return _LOGIN.sub("", location, count=1).partition("?")[0] if "://" in location else location


def without_secrets(message: str, location: str) -> str:
    """Return a library's message without any of the credentials in `location`."""
    if "://" not in location:
        return message
    message = message.replace(location, redacted(location))
    user, query = _LOGIN.search(location), _LOGIN.sub("", location).partition("?")[2]
    secrets = [query, *(user[1].split(":", 1) if user else [])]
    secrets += [value for value in re.findall(r"=([^&]*)", query) if len(value) > 5]
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
