// What the operator's grants open, with no socket.
#include "gateway/policy/grants.h"

#include <gtest/gtest.h>

namespace bulkhead::gateway {
namespace {

TEST(Grants, NoneOpensAServiceThatHandsOutTheHostsKeys) {
  Config::Gateway everything;
  everything.add_private_ranges("0.0.0.0/0");
  everything.add_private_ranges("::/0");
  everything.add_resolve("keys.test=169.254.170.23");
  for (const Grants& grants : {Grants({}, {}), Grants(everything, {})}) {
    for (const char* text : {"169.254.170.23", "fd00:ec2::23", "169.254.170.2", "169.254.169.254",
                             "fd00:ec2::254", "::ffff:169.254.170.23", "64:ff9b::169.254.170.23"}) {
      EXPECT_EQ(grants.Judge(*Address::Parse(text), 80, {}).standing, Route::Standing::kForbidden)
          << text;
    }
  }
  const Grants grants(everything, {});
  EXPECT_EQ(grants.Pinned(*Destination::Parse("keys.test", 80), {})->standing,
            Route::Standing::kForbidden);
  EXPECT_EQ(grants.Judge(*Address::Parse("169.254.170.24"), 80, {}).standing,
            Route::Standing::kGranted);
}

}  // namespace
}  // namespace bulkhead::gateway
