#include "base/http/events.h"

#include "base/text/format.h"
#include "base/text/text.h"

namespace bulkhead {

std::string Serialize(const ServerEvent& event) {
  return Format("event: {}\n{}data: {}\n\n", event.type,
                event.id.empty() ? "" : Format("id: {}\n", event.id),
                ReplaceAll(event.data, "\n", "\ndata: "));
}

void ServerEventDecoder::Feed(std::string_view bytes) {
  for (size_t end; (end = bytes.find('\n')) != bytes.npos; bytes.remove_prefix(end + 1)) {
    TakeLine(line_.append(bytes.substr(0, end)));
    line_.clear();
  }
  line_ += bytes;
}

std::optional<ServerEvent> ServerEventDecoder::Next() {
  if (complete_.empty()) return std::nullopt;
  ServerEvent event = std::move(complete_.front());
  complete_.pop_front();
  return event;
}

void ServerEventDecoder::TakeLine(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  if (line.empty()) {
    ServerEvent event = std::exchange(event_, {});
    if (event.data.empty()) return;
    event.data.pop_back();
    complete_.push_back(std::move(event));
    return;
  }
  auto [field, value] = Cut(line, ':');
  if (value.starts_with(' ')) value.remove_prefix(1);
  if (field == "event") event_.type = value;
  if (field == "id") event_.id = value;
  if (field == "data") event_.data.append(value).append("\n");
}

}  // namespace bulkhead
