// Reads JSON into a message, whole or as it arrives.
//
// This is the only file that knows Boost.JSON, whose parser keeps no copy of what it reads.
#pragma once

#include <memory>
#include <string_view>

#include "base/json/message_builder.h"

namespace bulkhead {

class JsonParser {
 public:
  JsonParser(MessageBuilder& builder, size_t most_values);
  ~JsonParser();

  // Throws kInvalidArgument where the text stops being JSON, is nested more than 64 deep, or has a
  // value beyond `most_values`. A byte order mark is skipped.
  void Feed(std::string_view piece, bool is_last);

  size_t values() const;
  // Once what was built so far has been let go of.
  void ForgetValues();

 private:
  struct Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace bulkhead
