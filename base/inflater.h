// Decodes gzip and zlib a piece at a time, so that memory stays flat however well it was packed.
#pragma once

#include <memory>
#include <string>

struct z_stream_s;

namespace bulkhead {

class Inflater {
 public:
  Inflater();
  ~Inflater();

  // Only once Next has returned nothing.
  void Feed(std::string bytes);
  // Up to 64 KiB, or none until more is fed. Throws kInvalidArgument if the input is corrupt.
  std::string Next();
  // Whether the input may end here.
  bool at_boundary() const { return at_boundary_; }

 private:
  std::unique_ptr<z_stream_s> stream_;
  std::string input_;
  bool at_boundary_ = true;
};

}  // namespace bulkhead
