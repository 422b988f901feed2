"""A VM that lasts."""

from typing_extensions import Self, Unpack

from .. import models
from .._errors import BulkheadError
from .._wire import job_spec, segment
from ..specs import JobSpec
from .connection import AsyncConnection


class AsyncSandbox:
    """As a context manager, it is deleted at the end."""

    def __init__(self, api: AsyncConnection, id: str) -> None:
        self.id = id
        self._api = api
        self._path = f"/v1/sandboxes/{segment(id)}"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.delete()

    async def info(self) -> models.Sandbox:
        return await self._api.call(models.Sandbox, "GET", self._path)

    async def run(self, code: str | None = None, /, **spec: Unpack[JobSpec]) -> models.Result:
        body = job_spec(code, spec)
        return await self._api.call(
            models.Result, "POST", f"{self._path}/exec", body, is_repeatable=False
        )

    async def write(self, path: str, contents: str | bytes) -> models.FileInfo:
        body = contents.encode() if isinstance(contents, str) else contents
        return await self._api.call(
            models.FileInfo, "PUT", f"{self._path}/files", body, {"path": path}
        )

    async def read(self, path: str) -> bytes:
        return await self._api.fetch("GET", f"{self._path}/files", query={"path": path})

    async def pause(self) -> None:
        await self._api.fetch("POST", f"{self._path}/pause", {})

    async def resume(self) -> None:
        await self._api.fetch("POST", f"{self._path}/resume", {})

    async def snapshot(self, name: str = "") -> models.Snapshot:
        return await self._api.call(
            models.Snapshot, "POST", f"{self._path}/snapshots", {"name": name}, is_repeatable=False
        )

    async def rollback(self, snapshot_id: str) -> None:
        await self._api.fetch("POST", f"{self._path}/rollback", {"snapshot_id": snapshot_id})

    async def fork(self, count: int = 1) -> "list[AsyncSandbox]":
        forks = await self._api.call(
            models.SandboxList, "POST", f"{self._path}/fork", {"count": count}, is_repeatable=False
        )
        return [AsyncSandbox(self._api, fork.id) for fork in forks.sandboxes]

    async def delete(self) -> None:
        """Does nothing if it has gone already."""
        try:
            await self._api.fetch("DELETE", self._path)
        except BulkheadError as error:
            if error.code != "NOT_FOUND":
                raise
