"""Copies every stream of a nats-server to a JSON file, or back. It needs nats-py.

Usage: streams.py dump|load URL FILE

A server's own files would not do for a sample: it drops messages by the times that they hold.
"""

import asyncio
import base64
import json
import sys
from pathlib import Path

import nats


async def ask(link, subject, body):
    reply = await link.request(f"$JS.API.STREAM.{subject}", json.dumps(body).encode(), timeout=60)
    return json.loads(reply.data)


async def messages_of(link, stream):
    name, state = stream["config"]["name"], stream["state"]
    for number in range(state["first_seq"], state["last_seq"] + 1):
        if message := (await ask(link, f"MSG.GET.{name}", {"seq": number})).get("message"):
            lines = base64.b64decode(message.get("hdrs", "")).decode().splitlines()
            headers = dict(line.split(": ", 1) for line in lines[1:] if line)
            yield {
                "subject": message["subject"],
                # A compare-and-set names a number, which will differ.
                "headers": {k: v for k, v in headers.items() if not k.startswith("Nats-Expected")},
                "data": message.get("data", ""),
            }


async def dump(link, file):
    streams = [
        {"config": each["config"], "messages": [m async for m in messages_of(link, each)]}
        for each in (await ask(link, "LIST", {}))["streams"]
    ]
    file.write_text(json.dumps(streams, indent=1) + "\n")


async def load(link, file):
    for stream in json.loads(file.read_text()):
        made = await ask(link, f"CREATE.{stream['config']['name']}", stream["config"])
        assert "error" not in made, made
        for each in stream["messages"]:
            data = base64.b64decode(each["data"])
            await link.jetstream().publish(each["subject"], data, headers=each["headers"] or None)


async def ignore(_):
    """The server may not be listening yet."""


async def main(verb, url, file):
    options = {"reconnect_time_wait": 0.05, "max_reconnect_attempts": 1200, "error_cb": ignore}
    async with await nats.connect(url, **options) as link:
        await {"dump": dump, "load": load}[verb](link, Path(file))


asyncio.run(main(*sys.argv[1:]))
