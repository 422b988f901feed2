// Turns a binary Protobuf message into JSON piece by piece, so that neither need be held whole.
#pragma once

#include "base/io/pieces.h"
#include "base/messages.h"

namespace bulkhead {

// Beside what `source` gives at once.
constexpr size_t kTranscoderMemory = 192 << 10;

// Writes what ToJson would, but for the order of fields. The message is `rest` merged with all the
// bytes of `source`, which Protobuf must have serialized. Throws kDataLoss if they are damaged.
Task<> TranscodeToJson(const Message& rest, const ByteSource& source, const ByteSink& sink);

}  // namespace bulkhead
