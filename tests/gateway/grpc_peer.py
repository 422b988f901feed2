"""A gRPC server and its client, as independent peers for the gateway's HTTP/2.

grpc_peer.py serve CERTIFICATE KEY
grpc_peer.py call PORT CA_FILE
"""

import queue
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc


def whoami(request: bytes, context: grpc.ServicerContext) -> bytes:
    credential = dict(context.invocation_metadata())["authorization"]
    context.set_trailing_metadata([("seen", credential)])
    return f"{len(credential)} {credential}".encode()


def fail(request: bytes, context: grpc.ServicerContext) -> bytes:
    context.abort(grpc.StatusCode.NOT_FOUND, "nothing here")


def echo(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
    yield from requests


def serve(certificate: str, key: str) -> None:
    methods = {
        "WhoAmI": grpc.unary_unary_rpc_method_handler(whoami),
        "Fail": grpc.unary_unary_rpc_method_handler(fail),
        "Echo": grpc.stream_stream_rpc_method_handler(echo),
    }
    server = grpc.server(ThreadPoolExecutor(), [grpc.method_handlers_generic_handler("T", methods)])
    pair = (Path(key).read_bytes(), Path(certificate).read_bytes())
    server.add_secure_port("11.0.0.2:50051", grpc.ssl_server_credentials([pair]))
    server.start()
    print("ready", flush=True)
    server.wait_for_termination()


def call(port: str, ca_file: str) -> None:
    channel = grpc.secure_channel(
        f"127.0.0.1:{port}",
        grpc.ssl_channel_credentials(Path(ca_file).read_bytes()),
        [("grpc.ssl_target_name_override", "api.test")],
    )
    reply, details = channel.unary_unary("/T/WhoAmI").with_call(b"")
    print(reply.decode(), dict(details.trailing_metadata())["seen"], sep="|")

    for method in ("/T/Fail", "/Forbidden/Method"):
        print(channel.unary_unary(method).future(b"").code().name)

    # Each message is sent only once the one before has come back.
    outgoing: queue.Queue[bytes | None] = queue.Queue()
    incoming = channel.stream_stream("/T/Echo")(iter(outgoing.get, None))
    for message in (b"ends as the secret begins: s", bytes(3_000_000), b"last"):
        outgoing.put(message)
        print(next(incoming) == message)
    outgoing.put(None)
    print(list(incoming), incoming.code().name)

    calls = [channel.unary_unary("/T/WhoAmI").future(b"") for _ in range(150)]
    print(sum(each.result() == reply for each in calls))


if __name__ == "__main__":
    {"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:])
