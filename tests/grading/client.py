"""The Python client against a real stack, directly and through a proxy that drops replies."""

import asyncio
import contextlib
import os
import pathlib
import shlex
import socket
import tempfile
import threading
import unittest
import unittest.mock
import urllib.parse

from bulkhead import AsyncBulkhead, Bulkhead, BulkheadError

ENV = pathlib.Path(os.environ["XDG_DATA_HOME"], "bulkhead/env").read_text()
STACK = dict(word.split("=", 1) for word in shlex.split(ENV) if "=" in word)
client = Bulkhead()


def dropping(*marks):
    """A client whose connection breaks in place of the first reply with each mark."""
    marks = list(marks)
    listener = socket.create_server(("127.0.0.1", 0))
    api = ("127.0.0.1", urllib.parse.urlsplit(STACK["BULKHEAD_URL"]).port)

    def carry(source, sink, marks):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if marks and marks[0] in data:
                    del marks[0]
                    break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def serve():
        for _ in range(20):
            near, far = listener.accept()[0], socket.create_connection(api)
            for ends in ((near, far, []), (far, near, marks)):
                threading.Thread(target=carry, args=ends, daemon=True).start()

    threading.Thread(target=serve, daemon=True).start()
    return Bulkhead(
        f"http://127.0.0.1:{listener.getsockname()[1]}", STACK["BULKHEAD_API_KEY"]
    ), marks


class Client(unittest.TestCase):
    def test_bytes_and_text_arrive_as_they_are(self):
        files = [{"path": "a", "base64": b"\xff\0"}]
        result = client.run("print(input())", stdin="é\u2028", files=files, collect=["a"])
        self.assertEqual((result.stdout, result.files[0].base64), ("é\u2028\n", b"\xff\0"))
        results = client.map([{"stdin": "a\u2028\x85b"}], code="cat", language="bash")
        self.assertEqual([each.stdout for each in results], ["a\u2028\x85b"])
        self.assertEqual(client.map([]), [])

    def test_a_spec_can_be_read_changed_and_run(self):
        job = client.submit("print(open('a').read())", files=[{"path": "a", "base64": b"x"}])
        self.assertEqual(client.run(**client.spec(job.id) | {"args": ["b"]}).stdout, "x\n")
        self.assertEqual(client.wait(client.rerun(job.id).id).result.stdout, "x\n")

    def test_errors_have_the_servers_code_and_words(self):
        with self.assertRaisesRegex(BulkheadError, r"jobs\[1\]: unknown language"):
            client.map(["1", {"language": "cobol"}])
        for id in ("absent", "..", "../pool"):
            with self.assertRaises(BulkheadError) as caught:
                client.job(id)
            self.assertEqual(caught.exception.code, "NOT_FOUND")

    def test_a_stopped_stack_is_not_sent_its_key(self):
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "env").write_text(ENV)
            with unittest.mock.patch.dict(os.environ, BULKHEAD_STORAGE__DATA_DIR=folder):
                self.assertRaisesRegex(BulkheadError, "no stack is running", Bulkhead)

    def test_a_lost_reply_makes_no_second_job(self):
        flaky, marks = dropping(b"HTTP/1.1 202", b"HTTP/1.1 202")
        flaky.run("pass", labels={"py": "once"})
        flaky.map(["pass"], labels={"py": "once"})
        self.assertEqual((marks, len(list(client.jobs(labels={"py": "once"})))), ([], 2))

    def test_streams_go_on_where_they_broke(self):
        flaky, marks = dropping(b"two", b'"stdout":"late')
        job = flaky.submit("echo one; sleep 1; echo two", language="bash")
        self.assertEqual("".join(each.text for each in flaky.logs(job.id)), "one\ntwo\n")
        results = flaky.map(["echo early", "sleep 2; echo late"], language="bash")
        self.assertEqual((marks, [each.stdout for each in results]), ([], ["early\n", "late\n"]))

    def test_a_sandbox_forks_and_an_exec_is_never_repeated(self):
        flaky, _ = dropping(b"EXITED")
        with client.create_sandbox() as sandbox:
            sandbox.write("a b", "1")
            before = sandbox.snapshot()
            with self.assertRaises(BulkheadError):
                flaky.sandbox(sandbox.id).run("open('a b', 'a').write('2')")
            with sandbox.fork()[0] as fork:
                sandbox.rollback(before.id)
                self.assertEqual((sandbox.read("a b"), fork.read("a b")), (b"1", b"12"))
            sandbox.pause()
            self.assertEqual(sandbox.info().state, "PAUSED")

    def test_async_runs_many_at_once_and_cancels_what_is_abandoned(self):
        async def use():
            async with AsyncBulkhead() as many:
                one, rest = await asyncio.gather(many.run("print(0)"), many.map(["print(1)"]))
                self.assertEqual((one.stdout, rest[0].stdout), ("0\n", "1\n"))
                task = asyncio.create_task(many.run(command=["sleep", "50"], id="abandoned"))
                while not [
                    job async for job in many.jobs(state="RUNNING") if job.id == "abandoned"
                ]:
                    await asyncio.sleep(0.1)
                task.cancel()
                self.assertEqual((await many.wait("abandoned")).result.outcome, "CANCELLED")

        asyncio.run(use())


unittest.main(warnings="ignore")
