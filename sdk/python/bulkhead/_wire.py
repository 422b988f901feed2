"""How specs are sent and streams are read. None of this does I/O."""

import base64
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from ._model import Model, as_spec
from .specs import JobSpec

MOST_BATCH_JOBS = 100_000


@dataclass(frozen=True)
class Output:
    """Some of what a job printed. After a "restart" it runs again, and its output starts over."""

    stream: Literal["stdout", "stderr", "restart"]
    text: str


def to_json(value: object) -> bytes:
    def plain(part: object) -> object:
        if isinstance(part, bytes):
            return base64.b64encode(part).decode()
        if isinstance(part, Model):
            return as_spec(part)
        if isinstance(part, Mapping):
            return dict(part)
        raise TypeError(f"a spec cannot hold a {type(part).__name__}")

    return json.dumps(value, default=plain, separators=(",", ":")).encode()


def segment(name: str) -> str:
    """As one part of a path, which a dot would not be."""
    return quote(name, safe="").replace(".", "%2E")


def names_language(spec: JobSpec) -> bool:
    return any(spec.get(field) for field in ("language", "filename", "command"))


def job_spec(code: str | None, spec: JobSpec, *, defaults: JobSpec | None = None) -> JobSpec:
    """Code is Python unless something says otherwise."""
    whole = spec.copy()
    if code is not None:
        whole["code"] = code
    if not names_language(whole) and not names_language(defaults or {}):
        whole["language"] = "python"
    return whole


def once_only(spec: Mapping[str, object]) -> dict[str, str]:
    """The headers with which a request can be repeated and still make one thing."""
    has_key = spec.get("idempotency_key") or spec.get("idempotencyKey")
    return {} if has_key else {"Idempotency-Key": secrets.token_hex(16)}


class Lines:
    """Splits at line feeds alone, since JSON holds Unicode's other line ends as they are."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []

    def feed(self, piece: bytes) -> list[bytes]:
        *lines, rest = piece.split(b"\n")
        if lines:
            lines[0] = b"".join([*self._unfinished, lines[0]])
            self._unfinished.clear()
        self._unfinished.append(rest)
        return lines
