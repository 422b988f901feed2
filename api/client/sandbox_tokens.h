// A sandbox's tokens, which differ for each API key that reads them, and end with that key.
//
// The record holds only seeds. A token is "<tenant>.<key id>.<digest of the seed and the key>", so
// handing one out stores nothing. 0.1 handed out the seeds themselves: "<tenant>.<random>".
#pragma once

#include "api/client/callers.h"
#include "schemas/sandbox.pb.h"

namespace bulkhead {

enum class TokenKind {
  kAccess,   // Opens the ports, natively.
  kAgent,    // Opens the processes and files, in E2B's protocol.
  kTraffic,  // Opens the ports and the interpreter's contexts there, but runs nothing.
};

// Empty if the seed is, and for a viewer, since every token can act.
std::string DeriveToken(const std::string& seed, const Caller& holder);
std::string TokenOf(const Sandbox& stored, TokenKind kind, const Caller& holder);
// With the caller's tokens in place of the seeds.
Sandbox AsSeenBy(const Caller& caller, Sandbox stored);

// The tenant that it names, unchecked.
std::optional<Tenant> TenantOfToken(std::string_view token);
// Nothing unless the token is this sandbox's, and its key is good at this moment.
Task<std::optional<Caller>> FindHolder(Callers& callers, const Sandbox& stored, TokenKind kind,
                                       std::string_view token);
// The same for any token that `expected` gives for a holder.
Task<std::optional<Caller>> FindHolder(Callers& callers, std::string_view token,
                                       std::function<std::string(const Caller&)> expected);

}  // namespace bulkhead
