#include "cli/commands/size_options.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace bulkhead {
namespace {

TEST(SizeOptions, TakeMebibytesOrAUnitAndNothingElse) {
  for (const auto& [text, mebibytes] : {std::pair{"512", 512U},
                                        {"512M", 512},
                                        {"2G", 2048},
                                        {"1.5GiB", 1536},
                                        {"2gb", 2048},
                                        {"1Gi", 1024},
                                        {"1T", 1 << 20}})
    EXPECT_EQ(ToMebibytes("--memory", text), mebibytes) << text;
  for (const char* text : {"", "0", "-1", "G", "2GG", "1e3", "1.2.3", "512K", "4096T", "nan"})
    EXPECT_THROW(ToMebibytes("--memory", text), Error) << text;
}

}  // namespace

}  // namespace bulkhead
