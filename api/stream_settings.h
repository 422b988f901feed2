// Streams keep the settings that they were made with, while the config and the release change.
#pragma once

#include "store/store.h"

namespace bulkhead {

// Brings the limits, ages and replicas of every tenant's streams up to date. It makes none that a
// tenant has not used, and tries again until it has done them all.
Task<> UpdateStreamSettings(Store& store);
// Of one tenant, now. It makes those that every tenant has.
Task<> UpdateStreamsOf(Store& store, const Tenant& tenant);

}  // namespace bulkhead
