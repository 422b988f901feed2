"""Reads what the stack holds, less the data that it has been given to retain."""

import os
import re
import time
from pathlib import Path

from growth import KIB, Measure
from up import wait_for

_BLOCK = 4 * KIB
_BYTES_IN_REDIS = """
local bytes = 0
for _, key in ipairs(redis.call('KEYS', '*')) do
  bytes = bytes + redis.call('MEMORY', 'USAGE', key)
end
return bytes
"""


def at_quiet_point(stack, client, resident):
    """A sample, once the stack is idle and has stopped tidying up."""
    wait_for("the stack to be idle", stack.is_idle)
    # A stack that never comes to rest is sampled all the same, and so judged.
    sample = {}
    for _ in range(10):
        before, sample = sample, _sample(stack, client)
        if _counts(sample) == _counts(before):
            break
        time.sleep(1.2)  # Longer than the collector's interval.
    return sample | _of_process("agent", *resident.agent())


def processes():
    """All in the soak's namespace, whoever their parent and whether or not they are zombies."""
    return set(map(int, filter(str.isdigit, os.listdir("/proc")))) - {1, os.getpid()}


def _counts(sample):
    return {
        measure: value
        for measure, value in sample.items()
        if measure.kind not in ("memory", "disk", "bytes") and measure.subject != "nats"
    }


def _sample(stack, client):
    sample = {Measure("stack", "processes"): len(processes())}
    for name, pid in stack.members().items():
        status = Path(f"/proc/{pid}/status").read_text()
        sample |= _of_process(name, status, len(os.listdir(f"/proc/{pid}/fd")))
    sample[Measure("redis", "keys")] = int(stack.redis("DBSIZE"))
    sample[Measure("redis", "bytes")] = int(stack.redis("EVAL", _BYTES_IN_REDIS, "0"))
    return sample | _of_jetstream(stack, client) | _of_data_folder(stack, client)


def _of_process(name, status, descriptors):
    def field(label):
        return int(re.search(rf"^{label}:\s*(\d+)", status, re.MULTILINE)[1])

    return {
        Measure(name, "memory"): (field("RssAnon") + field("VmSwap")) * KIB,
        Measure(name, "threads"): field("Threads"),
        Measure(name, "descriptors"): descriptors,
    }


def _of_jetstream(stack, client):
    listed = stack.nats.request("$JS.API.STREAM.LIST")["streams"]
    streams = {stream["config"]["name"]: stream["state"] for stream in listed}
    messages = {name: state["messages"] for name, state in streams.items()}
    retained = {
        "bulkhead_jobs_default": len(client.jobs),
        "bulkhead_sandboxes_default": client.tombstones() + 1,  # And the resident.
        "bulkhead_directory": client.remembered_ids() + 1,
        "bulkhead_audit_default": messages["bulkhead_audit_default"],
        "bulkhead_activity_default": messages["bulkhead_activity_default"],
    }
    disk = sum(_disk_use(stack.data / "jetstream").values())
    clients = stack.nats.request("$SYS.REQ.ACCOUNT.PING.CONNZ")["data"]["connections"]
    return {
        Measure("nats", "subscriptions"): sum(each["subscriptions"] for each in clients),
        Measure("jetstream", "streams"): len(streams),
        Measure("jetstream", "consumers"): sum(each["consumer_count"] for each in streams.values()),
        Measure("jetstream", "messages"): sum(
            max(0, count - retained.get(name, 0)) for name, count in messages.items()
        ),
        Measure("jetstream", "disk"): disk - sum(streams[name]["bytes"] for name in retained),
    }


def _of_data_folder(stack, client):
    files = _disk_use(stack.data, without="jetstream")
    retained = sum((size // _BLOCK + 1) * _BLOCK for size in client.job_blobs)
    return {
        Measure("data", "files"): len(files) - len(client.job_blobs),
        Measure("data", "disk"): sum(files.values()) - retained,
    }


def _disk_use(root, without=None):
    """The bytes of each file and folder below `root`, by inode, so that hard links count once."""
    use = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != without]
        for name in folders + files:
            try:
                status = os.lstat(os.path.join(folder, name))
            except FileNotFoundError:  # It has been collected meanwhile.
                continue
            use[status.st_ino] = status.st_blocks * 512
    return use
