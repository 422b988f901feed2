#include "cli/terminal/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

bool output_is_closed = false;

bool WriteToTerminal(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    if (const ssize_t count = write(fd, bytes.data(), bytes.size()); count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {  // Another program left it non-blocking.
      pollfd writable{.fd = fd, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

size_t Columns(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

void Print(std::string_view bytes) {
  if (WriteToTerminal(STDOUT_FILENO, bytes)) return;
  output_is_closed = errno == EPIPE;
  Fail(Code::kInternal, "cannot write the output: {}", std::generic_category().message(errno));
}

void PrintToStderr(std::string_view bytes) { WriteToTerminal(STDERR_FILENO, bytes); }

void Complain(std::string_view message) { PrintToStderr(Format("bulkhead: {}\n", message)); }

void Remark(std::string_view message) {
  if (isatty(STDERR_FILENO)) Complain(message);
}

bool PipeWasClosedOnPurpose() { return output_is_closed && isatty(STDERR_FILENO); }

std::string Printable(const std::string& text) {
  const auto control = [](unsigned char c) { return c < 0x20 || c == 0x7f; };
  return std::ranges::any_of(text, control) ? JsonQuote(text) : text;
}

size_t TextWidth() {
  winsize window{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  return window.ws_col == 0 ? 100 : std::clamp<size_t>(window.ws_col, 60, 100);
}

std::string Wrapped(std::string_view text, size_t indent, size_t width) {
  std::vector<std::string> lines;
  for (const std::string_view paragraph : Split(text, '\n')) {
    std::vector<std::string_view> words;
    size_t column = indent;
    for (const std::string_view word : Split(paragraph, ' ')) {
      if (!words.empty() && column + Columns(word) > width) {
        lines.push_back(Join(std::exchange(words, {}), " "));
        column = indent;
      }
      words.push_back(word);
      column += Columns(word) + 1;
    }
    lines.push_back(Join(words, " "));
  }
  return Join(lines, '\n' + std::string(indent, ' '));
}

std::string Table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], Columns(Printable(row[i])));
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = Printable(row[i]);
      line.append(cell).append(widths[i] - Columns(cell) + 2, ' ');
    }
    table.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  return table;
}

std::string Age(WallTime then, WallTime now) {
  const Duration age = std::max<Duration>(now - then, 0ns);
  if (age < 1min) return Format("{}s ago", age / 1s);
  if (age < 1h) return Format("{}m ago", age / 1min);
  if (age < 48h) return Format("{}h ago", age / 1h);
  return Format("{}d ago", age / 24h);
}

void ProgressBar::Advance() {
  constexpr size_t kWidth = 30;
  const bool on_terminal = isatty(STDERR_FILENO);
  const bool last = ++done_ == total_;
  if (!last && since_drawn_.Elapsed() < (on_terminal ? 50ms : 5000ms)) return;
  since_drawn_.Lap();
  PrintToStderr(Format("{}{} [{:<{}}] {}/{}{}", on_terminal ? "\r" : "", label_,
                       std::string(kWidth * done_ / total_, '#'), kWidth, done_, total_,
                       last || !on_terminal ? "\n" : ""));
}

}  // namespace bulkhead
