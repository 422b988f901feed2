// A reply from a host that has secrets, with every echo of them masked.
#pragma once

#include "base/inflater.h"
#include "gateway/http/exchange.h"
#include "gateway/http/inspect.h"
#include "gateway/secrets/masker.h"

namespace bulkhead::gateway {

// Stands in for the origin's bodies.
class Scrubber final : public Bodies {
 public:
  // Scrubs `head`. Throws a Refusal if the body is in an encoding that it cannot see through.
  Scrubber(const Credentials& credentials, ResponseHead& head, Outbound& origin);

  Task<std::string> Read() override;
  Headers TakeTrailers() override;
  Task<> Write(std::string_view bytes) override { return origin_.Write(bytes); }
  Task<> Finish(Headers trailers) override { return origin_.Finish(std::move(trailers)); }

 private:
  void Scrub(Headers& headers);
  Task<std::string> ReadDecoded();

  Bodies& origin_;
  Masker masker_;
  std::optional<Inflater> inflater_;
  bool carries_messages_;
};

}  // namespace bulkhead::gateway
