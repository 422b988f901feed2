"""Jobs and batches, and the way to sandboxes."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from itertools import islice
from typing import Any, cast

from typing_extensions import Self, Unpack

from .. import models
from .._access import find_access
from .._errors import BulkheadError
from .._model import as_spec
from .._wire import MOST_BATCH_JOBS, Output, job_spec, once_only, segment
from ..models import Batch, Job, Result
from ..specs import BatchSpec, JobSpec, SandboxSpec, Webhook
from .connection import AsyncConnection, Query
from .sandbox import AsyncSandbox

WAIT = {"wait": 30}


class AsyncBulkhead:
    """Without arguments it uses BULKHEAD_URL and BULKHEAD_API_KEY, or else the local stack.

    A request that fails is tried again for `patience` seconds, unless that could do it twice.
    """

    def __init__(self, url: str | None = None, key: str | None = None, *, patience: float = 60):
        self._api = AsyncConnection(*find_access(url, key), patience)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._api.aclose()

    async def run(self, code: str | None = None, /, **spec: Unpack[JobSpec]) -> Result:
        """Runs a program in a fresh VM. If this is interrupted, the job is cancelled."""
        job = await self.submit(code, **spec)
        async with self._cancelled_on_interrupt(f"/v1/jobs/{job.id}"):
            return result_of(await self.wait(job.id))

    async def map(
        self, specs: Iterable[JobSpec | str], /, **defaults: Unpack[JobSpec]
    ) -> list[Result]:
        """Runs each spec, or piece of code, as a job of a batch. The results are in order."""
        results = []
        rest = iter(specs)
        while jobs := list(islice(rest, MOST_BATCH_JOBS)):
            batch = await self.submit_batch(jobs, defaults=defaults)
            async with self._cancelled_on_interrupt(f"/v1/batches/{batch.id}"):
                results += [result_of(job) async for job in self.results(batch.id)]
        return results

    async def submit(self, code: str | None = None, /, **spec: Unpack[JobSpec]) -> Job:
        """Returns as soon as the job is stored."""
        body = job_spec(code, spec)
        return await self._api.call(Job, "POST", "/v1/jobs", body, headers=once_only(body))

    async def job(self, id: str) -> Job:
        return await self._api.call(Job, "GET", job_path(id))

    async def wait(self, id: str) -> Job:
        while True:
            job = await self._api.call(Job, "GET", job_path(id), query=WAIT)
            if job.state == "FINISHED":
                return job

    async def cancel(self, id: str) -> Job:
        return await self._api.call(Job, "POST", f"{job_path(id)}/cancel")

    async def spec(self, id: str) -> JobSpec:
        """As `run` takes it."""
        spec = await self._api.call(models.JobSpec, "GET", f"{job_path(id)}/spec")
        return cast(JobSpec, as_spec(spec))

    async def rerun(self, id: str) -> Job:
        return await self._api.call(Job, "POST", f"{job_path(id)}/rerun", headers=once_only({}))

    async def jobs(
        self,
        *,
        state: str = "",
        outcome: str = "",
        verdict: str = "",
        batch_id: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> AsyncIterator[Job]:
        """Most recently changed first, and without their output."""
        filters = {"state": state, "outcome": outcome, "verdict": verdict, "batchId": batch_id}
        query = {name: value for name, value in filters.items() if value}
        query |= {f"labels[{name}]": value for name, value in (labels or {}).items()}
        while True:
            page = await self._api.call(models.JobList, "GET", "/v1/jobs", query=query)
            for job in page.jobs:
                yield job
            if not page.next_page_token:
                return
            query["pageToken"] = page.next_page_token

    async def logs(self, id: str) -> AsyncIterator[Output]:
        """A job's output as it comes, until the job has finished."""
        headers: dict[str, str] = {}
        event: dict[str, str] = {}
        async with aclosing(
            self._api.lines(f"{job_path(id)}/logs", lambda: ({}, headers))
        ) as lines:
            async for line in lines:
                if line:
                    name, _, value = line.decode().partition(": ")
                    event[name] = value
                    continue
                if line is not None and "event" in event:
                    if event["event"] == "result":
                        return
                    if "id" in event:
                        headers["Last-Event-ID"] = event["id"]
                    yield Output(
                        cast(Any, event["event"]), json.loads(event["data"]).get("text", "")
                    )
                event = {}

    async def submit_batch(
        self,
        specs: Iterable[JobSpec | str],
        /,
        *,
        defaults: JobSpec | None = None,
        idempotency_key: str = "",
        webhook: Webhook | None = None,
    ) -> Batch:
        """Returns as soon as all of the jobs are stored. If one is bad, none is."""
        jobs = [
            job_spec(each, {}, defaults=defaults)
            if isinstance(each, str)
            else job_spec(None, each, defaults=defaults)
            for each in specs
        ]
        body = BatchSpec(defaults=defaults or {}, idempotency_key=idempotency_key, jobs=jobs)
        if webhook:
            body["webhook"] = webhook
        return await self._api.call(Batch, "POST", "/v1/batches", body, headers=once_only(body))

    async def batch(self, id: str) -> Batch:
        return await self._api.call(Batch, "GET", batch_path(id))

    async def cancel_batch(self, id: str) -> Batch:
        return await self._api.call(Batch, "POST", f"{batch_path(id)}/cancel")

    async def results(self, batch_id: str, offset: int = 0) -> AsyncIterator[Job]:
        """A batch's jobs from `offset` on, in order, each once it has finished."""
        total = (await self.batch(batch_id)).total
        if offset >= total:
            return
        path = f"{batch_path(batch_id)}/results"
        async with aclosing(self._api.lines(path, lambda: ({"offset": offset}, {}))) as lines:
            async for line in lines:
                if line:
                    offset += 1
                    yield Job.model_validate_json(line)
                if offset == total:
                    return

    async def languages(self) -> list[models.Language]:
        return (await self._api.call(models.LanguageList, "GET", "/v1/languages")).languages

    async def create_sandbox(self, **spec: Unpack[SandboxSpec]) -> AsyncSandbox:
        made = await self._api.call(
            models.Sandbox, "POST", "/v1/sandboxes", spec, headers=once_only(spec)
        )
        return self.sandbox(made.id)

    def sandbox(self, id: str) -> AsyncSandbox:
        return AsyncSandbox(self._api, id)

    async def request(
        self, method: str, path: str, body: object = None, query: Query | None = None
    ) -> Any:
        """The JSON of any other route. Only a GET or a PUT is repeated once it may have arrived."""
        is_repeatable = method in ("GET", "PUT")
        return json.loads(
            await self._api.fetch(method, path, body, query, is_repeatable=is_repeatable)
        )

    @asynccontextmanager
    async def _cancelled_on_interrupt(self, path: str) -> AsyncGenerator[None, None]:
        try:
            yield
        except BulkheadError:
            raise
        except BaseException:
            with suppress(BulkheadError):
                await self._api.fetch("POST", f"{path}/cancel", patience=0)
            raise


def job_path(id: str) -> str:
    return f"/v1/jobs/{segment(id)}"


def batch_path(id: str) -> str:
    return f"/v1/batches/{segment(id)}"


def result_of(job: Job) -> Result:
    assert job.result, "a finished job has a result"
    return job.result
