// What the commands print. Results go to standard output, and all else to standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace bulkhead {

void Print(std::string_view bytes);
void PrintToStderr(std::string_view bytes);
// "bulkhead: message"
void Complain(std::string_view message);
// The same, but only to a person: if standard error is not a terminal, nothing.
void Remark(std::string_view message);
// Whether a person's pipeline stopped reading our output, as `| head` does, which needs no message.
bool PipeWasClosedOnPurpose();

// The text, or if it has control characters, a JSON string of it.
std::string Printable(const std::string& text);
// For prose: the terminal's columns, within what reads well.
size_t TextWidth();
// Breaks lines between words, for text that begins in the column `indent`.
std::string Wrapped(std::string_view text, size_t indent, size_t width);

// Aligned columns. Control characters in a cell are shown, not obeyed.
std::string Table(const std::vector<std::vector<std::string>>& rows);
// "3m ago"
std::string Age(WallTime then, WallTime now = WallNow());

// Redraws itself on a terminal, and elsewhere prints a line now and then and at the end.
class ProgressBar {
 public:
  ProgressBar(std::string label, size_t total) : label_(std::move(label)), total_(total) {}
  void Advance();

 private:
  std::string label_;
  size_t total_;
  size_t done_ = 0;
  Stopwatch since_drawn_;
};

}  // namespace bulkhead
