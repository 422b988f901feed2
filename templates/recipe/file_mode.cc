#include "templates/recipe/file_mode.h"

#include <sys/stat.h>

#include <map>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead::recipe {
namespace {

mode_t BitsOf(std::string_view letters, mode_t mode) {
  const mode_t if_executable = S_ISDIR(mode) || (mode & 0111) != 0 ? 0111 : 0;
  const std::map<char, mode_t> meanings = {
      {'u', 04700}, {'g', 02070}, {'o', 01007}, {'a', 07777}, {'r', 0444},
      {'w', 0222},  {'x', 0111},  {'s', 06000}, {'t', 01000}, {'X', if_executable}};
  mode_t bits = 0;
  for (const char letter : letters) bits |= meanings.at(letter);
  return bits;
}

}  // namespace

mode_t ChangeMode(mode_t mode, std::string_view how) {
  if (!how.empty() && how.size() <= 5 && how.find_first_not_of("01234567") == how.npos)
    return (mode & S_IFMT) | (std::stoul(std::string(how), nullptr, 8) & 07777);
  for (const std::string_view clause : Split(how, ',')) {
    const size_t sign = clause.find_first_not_of("ugoa");
    if (sign == clause.npos || clause.find_first_of("+-=") != sign ||
        clause.find_first_not_of("rwxXst", sign + 1) != clause.npos)
      Fail(Code::kInvalidArgument, "{} is not a mode such as 755 or u+x", Quote(how));
    const mode_t whose = sign == 0 ? 07777 : BitsOf(clause.substr(0, sign), mode);
    const mode_t bits = whose & BitsOf(clause.substr(sign + 1), mode);
    if (clause[sign] == '=') mode &= ~whose;
    mode = clause[sign] == '-' ? mode & ~bits : mode | bits;
  }
  return mode;
}

}  // namespace bulkhead::recipe
