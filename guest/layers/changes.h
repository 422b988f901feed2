// Finds what a layer must hold to turn some images into a given tree.
//
// It marks each removed file by itself, and holds all of a renamed folder, so the layer needs none
// of the extended attributes by which an overlay would say so.
#pragma once

#include "base/io/erofs.h"
#include "guest/layers/root.h"
#include "schemas/guest.pb.h"

namespace bulkhead::guest {

struct Changes {
  ErofsEntry tree;
  Attributes attributes;
};

// `kept` are the images that the layer will lie over, and `replaced` the other layers that make up
// `wanted`, the topmost of each first.
Changes FindChanges(const Path& wanted, const std::vector<Path>& kept,
                    const std::vector<Path>& replaced);

}  // namespace bulkhead::guest
