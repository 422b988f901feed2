"""A sandbox session of OpenAI's Agents SDK on its E2B client, driven as an agent's tools would."""

import asyncio
import io
from pathlib import Path

from agents.extensions.sandbox.e2b import E2BSandboxClient, E2BSandboxClientOptions
from agents.sandbox import Manifest
from agents.sandbox.entries import File


async def main():
    client = E2BSandboxClient()
    manifest = Manifest(entries={"given.txt": File(content=b"20\n")})
    options = E2BSandboxClientOptions(sandbox_type="e2b")
    session = await client.create(manifest=manifest, options=options)
    async with session:
        await session.write(Path("more.txt"), io.BytesIO(b"4\n"))
        done = await session.exec("awk '{s += $1} END {print s}' given.txt more.txt >sum")
        assert done.exit_code == 0, done
        assert (await session.read(Path("sum"))).read() == b"24\n"
        assert b"more.txt" in (await session.persist_workspace()).read()
    await client.delete(session)


asyncio.run(main())
