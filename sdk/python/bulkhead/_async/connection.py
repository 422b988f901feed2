"""Requests and streams that outlast a restart of the server."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import TypeVar

import httpx
from anyio import sleep

from .._errors import BulkheadError, Retries, error_in
from .._model import Model
from .._wire import Lines, to_json

Reply = TypeVar("Reply", bound=Model)
Query = Mapping[str, str | int | float | bool]

# The server is never this quiet: a wait is for less, and a stream has a heartbeat.
SILENCE = httpx.Timeout(90, connect=10, pool=None)
PATIENT = httpx.Timeout(None, connect=10)
PATIENCE_WITH_A_STRANGER = 2


class AsyncConnection:
    def __init__(self, url: str, key: str, patience: float) -> None:
        self._http = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"},
            limits=httpx.Limits(max_connections=None, keepalive_expiry=5),
            # A proxy would be sent the key, and would reach its own loopback.
            mounts={f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")},
        )
        self._patience = patience
        self._has_heard = False

    async def aclose(self) -> None:
        await self._http.aclose()

    async def call(
        self,
        reply: type[Reply],
        method: str,
        path: str,
        body: object = None,
        query: Query | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        is_repeatable: bool = True,
    ) -> Reply:
        text = await self.fetch(
            method, path, body, query, headers=headers, is_repeatable=is_repeatable
        )
        return reply.model_validate_json(text)

    async def fetch(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Query | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        is_repeatable: bool = True,
        patience: float | None = None,
    ) -> bytes:
        request = self._http.build_request(
            method,
            path,
            content=body if body is None or isinstance(body, bytes) else to_json(body),
            params=query,
            headers=headers,
            # An exec, or a batch of gigabytes, takes as long as it takes.
            timeout=SILENCE if body is None else PATIENT,
        )
        retries = Retries(
            self._patience if patience is None else patience, is_repeatable=is_repeatable
        )
        while True:
            try:
                async with aclosing(await self._open(request)) as reply:
                    return await reply.aread()
            except (BulkheadError, httpx.TransportError) as failure:
                await sleep(self._pause(retries, failure))

    async def lines(
        self, path: str, resume: Callable[[], tuple[Query, Mapping[str, str]]]
    ) -> AsyncGenerator[bytes | None, None]:
        """Endless, with None as each connection begins. `resume` gives its query and headers."""
        retries = Retries(self._patience, is_repeatable=True)
        while True:
            query, headers = resume()
            request = self._http.build_request(
                "GET", path, params=query, headers=headers, timeout=SILENCE
            )
            try:
                async with aclosing(await self._open(request)) as reply:
                    yield None
                    lines = Lines()
                    async for piece in reply.aiter_bytes():
                        retries.note_progress()
                        for line in lines.feed(piece):
                            yield line
                raise BulkheadError("UNAVAILABLE", "the stream ended early")
            except (BulkheadError, httpx.TransportError) as failure:
                await sleep(self._pause(retries, failure))

    async def _open(self, request: httpx.Request) -> httpx.Response:
        reply = await self._http.send(request, stream=True)
        self._has_heard = True
        if reply.is_success:
            return reply
        async with aclosing(reply):
            await reply.aread()
        raise error_in(reply)

    def _pause(self, retries: Retries, failure: BulkheadError | httpx.TransportError) -> float:
        # A server that has never answered is more likely mistyped than restarting.
        return retries.pause_after(failure, None if self._has_heard else PATIENCE_WITH_A_STRANGER)
