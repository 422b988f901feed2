// Every stored message carries the version of its format.
#pragma once

#include "base/error.h"
#include "base/messages.h"

namespace bulkhead {

// Adding a field needs no new version. Raise this only if an older release would misread the data.
constexpr uint32_t kStoreFormat = 1;

template <class T>
std::string ToStored(T message) {
  message.set_format(kStoreFormat);
  return message.SerializeAsString();
}

template <class T>
T FromStored(std::string_view bytes) {
  T message = FromBinary<T>(bytes);
  if (message.format() > kStoreFormat) {
    Fail(Code::kInternal, "a stored {} has format {}, from a later release; upgrade this one",
         T::descriptor()->name(), message.format());
  }
  return message;
}

}  // namespace bulkhead
