"""Finds the server and the key, as the command line does."""

import os
import shlex
from pathlib import Path

from ._errors import BulkheadError


def find_access(url: str | None, key: str | None) -> tuple[str, str]:
    url = url or os.environ.get("BULKHEAD_URL")
    key = key or os.environ.get("BULKHEAD_API_KEY")
    if not url:
        local = _local_stack()
        url, key = local["BULKHEAD_URL"], key or local["BULKHEAD_API_KEY"]
    if not url.startswith(("http://", "https://")):
        raise BulkheadError("INVALID_ARGUMENT", "the URL must begin with http:// or https://")
    if not key:
        raise BulkheadError("UNAUTHENTICATED", "give a key, or set BULKHEAD_API_KEY")
    return url.strip(), key.strip()


def _local_stack() -> dict[str, str]:
    data_home = os.environ.get("XDG_DATA_HOME", "")
    usual = Path(data_home if data_home.startswith("/") else Path.home() / ".local/share")
    folder = Path(os.environ.get("BULKHEAD_STORAGE__DATA_DIR") or usual / "bulkhead")
    # Once the stack has stopped, another program may have its port, and must not get its key.
    if not (folder / "env").exists() or not _is_locked(folder / "lock"):
        raise BulkheadError(
            "UNAVAILABLE",
            "no stack is running; start one with `bulkhead up`, "
            "or set BULKHEAD_URL and BULKHEAD_API_KEY",
        )
    words = shlex.split((folder / "env").read_text("utf-8"))
    return dict(word.split("=", 1) for word in words if word != "export")


def _is_locked(path: Path) -> bool:
    import fcntl  # Windows has neither this nor a local stack.

    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
