"""Keeping the credentials in an address out of messages."""

import re
from urllib.parse import unquote

# After a colon that starts no port, up to the last @: people do not escape their passwords.
_USER = re.compile(r"(?<=://)([^/?#:]*:(?!\d+[/?]).*|[^/?#]*)@")


def redacted(location: str) -> str:
    """Return an address without its user, password and query. A path stays as it is."""
    return _USER.sub("", location, count=1).partition("?")[0] if "://" in location else location


def without_secrets(message: str, location: str) -> str:
    """Return a library's message without any of the credentials in `location`."""
    if "://" not in location:
        return message
    message = message.replace(location, redacted(location))
    user, query = _USER.search(location), _USER.sub("", location).partition("?")[2]
    secrets = [query, *(user[1].split(":", 1) if user else [])]
    secrets += [value for value in re.findall(r"=([^&]*)", query) if len(value) > 5]
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
