"""Runs untrusted code in Bulkhead: `Bulkhead().run("print(1)").stdout`."""

from ._async.client import AsyncBulkhead
from ._async.sandbox import AsyncSandbox
from ._blocking.client import Bulkhead
from ._blocking.sandbox import Sandbox
from ._errors import BulkheadError
from ._wire import Output
from .models import Batch, CaseResult, Job, Result
from .specs import Case, JobSpec

__all__ = [
    "AsyncBulkhead",
    "AsyncSandbox",
    "Batch",
    "Bulkhead",
    "BulkheadError",
    "Case",
    "CaseResult",
    "Job",
    "JobSpec",
    "Output",
    "Result",
    "Sandbox",
]
