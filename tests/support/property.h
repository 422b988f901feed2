// Property tests with a fixed seed, so that a run can be repeated.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>

namespace bulkhead {

// Set RC_PARAMS to try other seeds, or more cases.
template <class Property>
void CheckProperty(Property property) {
  setenv("RC_PARAMS", "seed=1 max_success=200", /*replace=*/0);
  EXPECT_TRUE(rc::check(std::move(property)));
}

}  // namespace bulkhead
