// What a cell gave, made fit for a model's context: in order, short, and with its plots as images.
#pragma once

#include "api/mcp/protocol.h"
#include "schemas/interpreter.pb.h"

namespace bulkhead::mcp {

// Some clients refuse a larger one.
constexpr size_t kLargestImage = 3_MiB;

// The media type of a picture that models can see, by its first bytes; or else nothing.
std::string_view ImageTypeOf(std::string_view bytes);

// Keeps the start and the end of a text of any length, which is where a program says what it does
// and how that went.
class Excerpt {
 public:
  explicit Excerpt(size_t limit) : half_(limit / 2) {}

  void Append(std::string_view text);
  // With a line that says how much is left out. It cuts between lines if it can, and never in a
  // character.
  std::string Text() const;

 private:
  size_t half_;
  size_t total_ = 0;
  std::string head_;
  std::string tail_;
};

class Transcript {
 public:
  void Add(const CellEvent& event);
  ToolResult Result() const;
  size_t image_bytes() const { return image_bytes_; }

 private:
  void Write(std::string_view section, std::string_view text);
  void AddDisplay(const Display& display);

  Excerpt output_{24'000};
  Excerpt error_{6'000};  // Apart, so that no flood of output can push it out.
  std::string_view section_ = "stdout";
  bool at_line_start_ = true;
  bool failed_ = false;
  std::vector<Content> images_;
  size_t image_bytes_ = 0;
};

}  // namespace bulkhead::mcp
