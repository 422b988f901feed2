"""The one exception, and when a request that ends in it is tried again."""

import random
import time

import httpx


class BulkheadError(Exception):
    """`code` is the server's, such as "NOT_FOUND", or "UNAVAILABLE" if it could not be reached."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def error_in(reply: httpx.Response) -> BulkheadError:
    try:
        detail = reply.json()["error"]
        return BulkheadError(detail["code"], detail["message"])
    except (ValueError, LookupError, TypeError):  # A proxy's.
        code = "UNAVAILABLE" if reply.status_code in (502, 503, 504) else "INTERNAL"
        return BulkheadError(code, f"HTTP {reply.status_code}: {reply.text[:200]!r}")


class Retries:
    """Of one request, or of one stream."""

    def __init__(self, patience: float, *, is_repeatable: bool) -> None:
        self._patience = patience
        self._is_repeatable = is_repeatable
        self._failing_since: float | None = None

    def note_progress(self) -> None:
        self._failing_since = None

    def pause_after(
        self, failure: BulkheadError | httpx.TransportError, at_most: float | None
    ) -> float:
        """Seconds until the next try. Raises if there is to be none."""
        if isinstance(failure, BulkheadError):
            error, did_nothing = failure, failure.code == "RESOURCE_EXHAUSTED"
        else:
            reason = str(failure) or type(failure).__name__
            error = BulkheadError(
                "UNAVAILABLE", f"no answer from {failure.request.url.host}: {reason}"
            )
            did_nothing = isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout)
        may_pass = self._is_repeatable and error.code in ("UNAVAILABLE", "TIMED_OUT")
        self._failing_since = self._failing_since or time.monotonic()
        waited = time.monotonic() - self._failing_since
        if not (did_nothing or may_pass) or waited >= min(
            self._patience, at_most or self._patience
        ):
            raise error from None
        return min(0.05 + waited / 2, 2) * random.uniform(0.5, 1)
