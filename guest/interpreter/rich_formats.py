"""The formats that a Python context adds to IPython's: tables, charts and JSON."""

from __future__ import annotations

import base64
import json
import math
import sys
from contextlib import suppress
from typing import Any

import chart_data
from IPython.core.formatters import BaseFormatter, DisplayFormatter, JSONFormatter

TABLE = "application/vnd.bulkhead.table+json"
CHART = "application/vnd.bulkhead.chart+json"
# Looking at a large value must not cost more than computing it did. Its text is still given.
MOST_VALUES = 100_000


def well_formed(text: str) -> str:
    """Without the lone surrogates that stand for undecodable bytes."""
    return text.encode(errors="replace").decode()


class Plain:
    """Turns a value into what JSON can hold. Raises ValueError if it is too large."""

    def __init__(self, *, strict: bool) -> None:
        self.strict = strict  # Refuse an object that would otherwise be given as its text.
        self.room = MOST_VALUES

    def __call__(self, value: Any) -> Any:
        self.room -= 1
        if self.room < 0:
            raise ValueError
        if isinstance(value, dict):
            return {well_formed(str(key)): self(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self(each) for each in value]
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if isinstance(value, str):
            return well_formed(value)
        if value is None or isinstance(value, int):
            return value
        if type(value).__name__ in ("NAType", "NaTType"):  # The missing values of pandas.
            return None
        if hasattr(value, "isoformat"):
            return value.isoformat()
        if type(value).__module__ == "numpy" and value.size <= self.room:
            return self(value.tolist())
        if self.strict:
            raise ValueError
        return well_formed(str(value))


def as_json(value: object, *, strict: bool = False) -> Any:
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        return Plain(strict=strict)(value)
    return None


def is_a(value: object, module: str, name: str) -> bool:
    """Imports nothing: there can be no instance of a class that is not loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


class Tables(BaseFormatter):
    def __call__(self, obj: Any) -> Any:
        if is_a(obj, "pandas", "DataFrame") and obj.size <= MOST_VALUES:
            return as_json({name: column.tolist() for name, column in obj.items()})
        return None


class Charts(BaseFormatter):
    def __call__(self, obj: Any) -> Any:
        if is_a(obj, "matplotlib.figure", "Figure"):
            with suppress(Exception):  # The picture is shown, however odd its artists are.
                return as_json(chart_data.of_figure(obj))
        return None


class Collections(JSONFormatter):
    def __call__(self, obj: Any) -> Any:
        if type(obj) in (dict, list):
            return as_json(obj, strict=True)
        return super().__call__(obj)


def add_to(formatter: DisplayFormatter) -> None:
    for mime, kind in ((TABLE, Tables), (CHART, Charts), ("application/json", Collections)):
        formatter.formatters[mime] = kind(parent=formatter)
    formatter.active_types = formatter.format_types


def as_text(bundle: dict[str, Any]) -> dict[str, str]:
    """Each format as a string: base64 if it is binary, and JSON if it is structured."""

    def convert(mime: str, value: object) -> str:
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        if isinstance(value, str) and not mime.endswith("json"):
            return well_formed(value)
        return json.dumps(as_json(value))

    return {mime: convert(mime, value) for mime, value in bundle.items()}
