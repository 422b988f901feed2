// E2B's network options, as a native policy and back.
#pragma once

#include "model/names.h"
#include "schemas/config.pb.h"
#include "schemas/e2b_control.pb.h"
#include "schemas/sandbox.pb.h"

namespace bulkhead::e2b {

// Whether an option says anything: it is neither absent, null nor empty.
bool IsGiven(const google::protobuf::Value& option);

// These throw kInvalidArgument.
// What may be reached. `by_default` is whether that includes what the options do not mention.
Egress ToReach(const NetworkOptions& options, bool by_default);
// The same with the operator's default, and with the headers sealed.
Egress ToEgress(const NetworkOptions& options, const Tenant& tenant, const Config& config);
PortAccess ToPortAccess(const NetworkOptions& options);

// As on E2B, `wanted` replaces all that the options can say. What they have no words for stays,
// since an SDK cannot mean to remove it.
SandboxUpdate ToUpdate(const Egress& present, Egress wanted);

// With asterisks for the values of headers, which only a gateway can read.
NetworkOptions DescribeNetwork(const Sandbox& sandbox);

}  // namespace bulkhead::e2b
