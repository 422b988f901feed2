#include "cli/commands/size_options.h"

#include <cmath>

#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

// 0 for what is no unit.
double MebibytesIn(std::string_view unit) {
  if (unit.empty()) return 1;
  const size_t power = std::string_view("mgt").find(unit.front());
  unit.remove_prefix(1);
  const bool known =
      power != unit.npos && (unit.empty() || unit == "b" || unit == "i" || unit == "ib");
  return known ? std::pow(1024, power) : 0;
}

}  // namespace

uint32_t ToMebibytes(std::string_view option, std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = ParseNumber<double>(text.substr(0, digits));
  const double mebibytes =
      std::ceil(number.value_or(0) * MebibytesIn(ToLower(Trim(text.substr(digits)))));
  if (mebibytes < 1 || mebibytes > UINT32_MAX) {
    Fail(Code::kInvalidArgument, "{} takes MiB, or a size such as 512M or 2G, not {}", option,
         Quote(text));
  }
  return static_cast<uint32_t>(mebibytes);
}

void SizeOptions::AddTo(Subcommand& command, std::string_view otherwise) {
  command.Option("--vcpus", vcpus, "N", Format("The VM's CPUs (default: {})", otherwise));
  command.Option("--memory", memory, "SIZE",
                 Format("Its memory, in MiB or as 2G (default: {})", otherwise));
  command.Option("--disk", disk, "SIZE",
                 Format("Its disk, in MiB or as 10G (default: {})", otherwise));
}

uint32_t SizeOptions::CheckedVcpus() const {
  if (vcpus.value_or(0) == 0) Fail(Code::kInvalidArgument, "--vcpus takes a number above 0");
  return *vcpus;
}

}  // namespace bulkhead
