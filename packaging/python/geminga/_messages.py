"""The paths and the query of a search."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from urllib.parse import quote, urlencode


def topic_path(topic: str) -> str:
    """Takes a topic's name in any of Pulsar's three forms."""
    if "://" not in topic:
        topic = f"persistent://{'' if '/' in topic else 'public/default/'}{topic}"
    parts = topic.replace("://", "/", 1).split("/", 3)
    return "/geminga/v1/topics/" + "/".join(quote(part, safe="") for part in parts)


def query_of(parameters: Mapping[str, object]) -> str:
    """Leaves out what is None, and repeats a parameter for each item of a list."""
    given = {name: value for name, value in parameters.items() if value is not None}
    for name, value in given.items():
        if isinstance(value, datetime):
            given[name] = round(value.timestamp() * 1000)
    return urlencode(given, doseq=True)
