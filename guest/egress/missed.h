// Tells a program that failed for want of a network from one that failed for any other reason.
#pragma once

namespace bulkhead::guest {

// Whether the kernel has, since the last call, had no name server or no route for somebody.
bool NetworkWasMissed();

}  // namespace bulkhead::guest
