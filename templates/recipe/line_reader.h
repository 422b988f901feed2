// Cuts a Dockerfile's text into instructions, and the here-documents that follow them.
#pragma once

#include <optional>

#include "schemas/template_store.pb.h"

namespace bulkhead::recipe {

class LineReader {
 public:
  struct Line {
    uint32_t number;
    std::string text;
  };

  // Its lines end in "\n".
  explicit LineReader(std::string_view text);

  char escape() const { return escape_; }
  // With its continuations, and without comments.
  std::optional<Line> Next();
  // Those that the words of the last line announce, each with its last line, for a shell to read.
  // Throws kInvalidArgument.
  struct Documents {
    std::vector<Instruction::HereDocument> each;
    std::string as_written;
  };
  Documents ReadDocuments(const std::vector<std::string>& words);

 private:
  std::string_view TakeLine();
  void ReadDocument(std::string_view marker, bool optional, Documents& documents);

  std::string_view rest_;
  uint32_t number_ = 0;
  char escape_ = '\\';
  int documents_ = 0;
};

}  // namespace bulkhead::recipe
