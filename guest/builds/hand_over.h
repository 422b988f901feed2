// A recipe's steps are root's, but on `base` its jobs are not, and have to work in what it made.
#pragma once

#include "guest/layers/root.h"
#include "schemas/guest_build.pb.h"

namespace bulkhead::guest {

void HandOverFolders(const HandOver& request, const Layers& layers);

}  // namespace bulkhead::guest
