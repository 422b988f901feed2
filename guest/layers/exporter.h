// Sends the host files as the image of a layer. See Export in schemas/guest.proto.
#pragma once

#include <map>
#include <tuple>

#include "base/io/erofs.h"
#include "base/link/message_stream.h"
#include "guest/layers/root.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

class Exporter {
 public:
  explicit Exporter(const Layers& layers) : layers_(layers) {}

  Task<> Send(const Export& request, MessageStream& host);

 private:
  // A file's number, size and time of change.
  using Stamp = std::tuple<dev_t, ino_t, off_t, time_t, long>;
  using Places = std::map<Stamp, Extent>;

  Task<> SendFiles(ErofsEntry& entry, const Path& path, Places& earlier);
  Task<> SendContents(const Path& path, uint64_t size);
  Task<> Append(std::string_view bytes);
  Task<> Flush();
  Task<> SendPiece(uint64_t offset, std::string bytes);
  Task<> SendUnused(const Extent& extent);
  uint64_t end() const { return sent_ + pending_.size(); }

  const Layers& layers_;
  MessageStream* host_ = nullptr;
  // No part of the image is used twice, so what is new needs no clearing.
  uint64_t sent_ = kErofsBlock;
  std::string pending_;
  Places files_;
  Extent metadata_{};
};

}  // namespace bulkhead::guest
