"""Submits jobs over NATS and hangs up. Needs `pip install nats-py` and `source DIR/env`.

Prints the jobs' ids, for `bulkhead result ID`.
"""

import asyncio
import json
import os
import uuid

import nats


async def main() -> None:
    connection = await nats.connect(os.environ["NATS_URL"])
    for exponent in (10, 20, 30):
        spec = {"id": uuid.uuid4().hex, "language": "python", "code": f"print(2 ** {exponent})"}
        # Once JetStream has acknowledged it, the job will run, whatever becomes of this program.
        await connection.jetstream().publish("bulkhead.jobs.default", json.dumps(spec).encode())
        print(spec["id"])
    await connection.close()


asyncio.run(main())
