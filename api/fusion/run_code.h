// SandboxFusion's POST /run_code, which verl and other trainers call. See docs/guides/verl.md.
#pragma once

#include "api/native/routes.h"
#include "base/json/writer.h"
#include "schemas/sandbox_fusion.pb.h"

namespace bulkhead::fusion {

void AddRoutes(NativeRoutes& routes);

// These two are pure. The first throws kInvalidArgument.
JobSpec ToSpec(const RunCodeRequest& request);
JsonValue ToResponse(const RunCodeRequest& request, const Result& result);

}  // namespace bulkhead::fusion
