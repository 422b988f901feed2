#include "gateway/http/serve.h"

#include "base/async/combinators.h"
#include "base/async/task_set.h"
#include "gateway/http/http1.h"
#include "gateway/http/http2.h"

namespace bulkhead::gateway {
namespace {

Task<> ServeHttp2Stream(std::unique_ptr<Http2Stream> stream, const RequestHandler& handle) {
  Http2Inbound inbound(*stream, co_await stream->ReadHead());
  co_await Failure(Race(handle(inbound, stream->broken()), stream->broken().Wait()));
}

Task<> AcceptHttp2Streams(Http2Session& session, const RequestHandler& handle) {
  TaskSet streams;
  for (;;) streams.Spawn(ServeHttp2Stream(co_await session.Accept(), handle));
}

}  // namespace

Task<> ServeHttp1(Stream& stream, RequestHandler handle, Event& stop) {
  Http1Server server(stream);
  while (co_await server.Next()) co_await handle(server, stop);
}

Task<> ServeHttp2(Stream& stream, RequestHandler handle) {
  Http2Session session(Http2Session::Side::kServer, stream);
  co_await Race(session.Run(), AcceptHttp2Streams(session, handle));
}

}  // namespace bulkhead::gateway
