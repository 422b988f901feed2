// What may come next on a command line. The shells' scripts, in shells/, know no command: they ask
// `bulkhead __complete`, and show what it prints.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/value_hints.h"

namespace bulkhead {

class CommandNode;

struct Completion {
  struct Candidate {
    std::string word;
    std::string description;
  };

  // Adds the value if it goes on from what was typed. One that a shell would have to quote is left
  // out, so that no name from a server can become syntax.
  void Offer(const std::string& value, const std::string& description = {});
  // A line with "words", "files" or "folders", and then a word, a tab and its description on each.
  std::string ToText() const;

  std::string lead;   // "--lang=", if the value is attached to its option.
  std::string typed;  // Of the value.
  std::vector<Candidate> candidates;
  // What the shell or a running stack has to list.
  Referent referent = Referent::kNothing;
};

// `words` follow the program's name. The last is the one at the cursor, and may be empty.
Completion Complete(const CommandNode& root, std::span<const std::string> words);

}  // namespace bulkhead
