// Owns a libuv handle, whose memory has to outlive its owner until libuv has closed it.
#pragma once

#include <uv.h>

#include <memory>

namespace bulkhead {

struct CloseUvHandle {
  template <class Handle>
  void operator()(Handle* handle) const {
    uv_close(reinterpret_cast<uv_handle_t*>(handle),
             [](uv_handle_t* closed) { delete reinterpret_cast<Handle*>(closed); });
  }
};

template <class Handle>
using UvHandle = std::unique_ptr<Handle, CloseUvHandle>;

}  // namespace bulkhead
