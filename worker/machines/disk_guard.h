// Decides when a machine has to stand still, so that it cannot fill its host's disk.
#pragma once

#include "base/io/files.h"
#include "worker/machines/admission.h"

namespace bulkhead {

// `folder` is the machine's, and `disk` the file of its disk. `reservation` may be null.
bool MayWriteOn(const Path& folder, const Path& disk, const Admission::Reserved& reservation);

}  // namespace bulkhead
