#include "warmpool/registry.h"

#include "base/crypto.h"
#include "base/format.h"
#include "base/messages.h"

namespace bulkhead {
namespace {

// bulkhead:workers        set of names
// bulkhead:worker:NAME    hash that expires: instance, status, free, memory, and ready:TEMPLATE
// bulkhead:claims:NAME    claims, each "TEMPLATE MEMORY RANDOM", sorted by when they expire
constexpr std::string_view kAnnounceScript = R"lua(
local name, expiry, seen = ARGV[1], ARGV[2], tonumber(ARGV[3])
local worker = 'bulkhead:worker:' .. name
for i = 4, 3 + seen do redis.call('ZREM', 'bulkhead:claims:' .. name, ARGV[i]) end
if redis.call('HGET', worker, 'instance') ~= ARGV[5 + seen] then
  redis.call('DEL', 'bulkhead:claims:' .. name)
end
redis.call('DEL', worker)
redis.call('HSET', worker, unpack(ARGV, 4 + seen))
redis.call('PEXPIRE', worker, expiry)
redis.call('SADD', 'bulkhead:workers', name)
)lua";

constexpr std::string_view kWithdrawScript = R"lua(
local worker = 'bulkhead:worker:' .. ARGV[1]
if redis.call('HGET', worker, 'instance') == ARGV[2] then redis.call('DEL', worker) end
)lua";

constexpr std::string_view kClaimScript = R"lua(
local template, claim, spare, expiry = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local best, room = nil, 0
for _, name in ipairs(redis.call('SMEMBERS', 'bulkhead:workers')) do
  local instance, free, memory, ready = unpack(redis.call(
    'HMGET', 'bulkhead:worker:' .. name, 'instance', 'free', 'memory', 'ready:' .. template))
  if not instance then
    redis.call('SREM', 'bulkhead:workers', name)
  elseif ready or memory then -- One that announces no memory is too old to fetch a template.
    local score = ready and 1e6 or 0
    free, memory, ready = tonumber(free), tonumber(memory or 1e9), tonumber(ready or 0)
    redis.call('ZREMRANGEBYSCORE', 'bulkhead:claims:' .. name, '-inf', now)
    for _, other in ipairs(redis.call('ZRANGE', 'bulkhead:claims:' .. name, 0, -1)) do
      free, memory = free - 1, memory - (other:match(' (%d+) ') or 0)
      if other:match('^%S+') == template then ready = ready - 1 end
    end
    if memory < tonumber(ARGV[5]) then free = 0 end
    score = score + free + (ready > 0 and 1e9 or 0)
    room = room + math.max(free, 0)
    if free > 0 and (not best or score > best.score) then
      best = {score = score, name = name, instance = instance, ready = ready}
    end
  end
end
if room <= spare then return nil end
redis.call('ZADD', 'bulkhead:claims:' .. best.name, now + expiry, claim)
redis.call('PEXPIRE', 'bulkhead:claims:' .. best.name, expiry)
return {best.name, best.instance, best.ready > 0 and 1 or 0}
)lua";

constexpr std::string_view kStatusScript = R"lua(
local names, statuses = redis.call('SMEMBERS', 'bulkhead:workers'), {}
table.sort(names)
for _, name in ipairs(names) do
  statuses[#statuses + 1] = redis.call('HGET', 'bulkhead:worker:' .. name, 'status') or nil
end
return statuses
)lua";

std::string PinnedOf(const TemplateStatus& status) {
  return status.version().empty() ? status.name() : Format("{}@{}", status.name(), status.version());
}

}  // namespace

Task<> Registry::Announce(const WorkerId& worker, const WorkerStatus& status,
                          const std::vector<std::string>& seen_claims) {
  std::vector<std::string> arguments = {worker.name(), std::to_string(expiry_ / 1ms),
                                        std::to_string(seen_claims.size())};
  arguments.insert(arguments.end(), seen_claims.begin(), seen_claims.end());
  arguments.insert(arguments.end(),
                   {"instance", worker.instance(), "status", status.SerializeAsString(), "free",
                    std::to_string(status.free()), "memory", std::to_string(status.free_memory_mib())});
  for (const TemplateStatus& offered : status.templates()) {
    arguments.insert(arguments.end(), {"ready:" + PinnedOf(offered), std::to_string(offered.ready())});
  }
  co_await redis_.Eval(kAnnounceScript, std::move(arguments));
}

Task<> Registry::Withdraw(const WorkerId& worker) {
  co_await redis_.Eval(kWithdrawScript, {worker.name(), worker.instance()});
}

Task<std::optional<Claim>> Registry::TryClaim(const VmWanted& wanted, uint32_t spare) {
  Claim claim{.id = Format("{} {} {}", wanted.pinned_template, wanted.memory_mib, RandomHex(8))};
  const RedisValue reply = co_await redis_.Eval(
      kClaimScript,
      {wanted.pinned_template, claim.id, std::to_string(spare), std::to_string(expiry_ / 1ms), std::to_string(wanted.memory_mib)});
  if (reply.nil) co_return std::nullopt;
  claim.worker.set_name(reply.elements.at(0).text);
  claim.worker.set_instance(reply.elements.at(1).text);
  claim.warm = reply.elements.at(2).text == "1";
  co_return claim;
}

Task<PoolStatus> Registry::Status() {
  PoolStatus pool;
  std::map<std::string, TemplateStatus> totals;
  for (const RedisValue& status : (co_await redis_.Eval(kStatusScript, {})).elements) {
    const WorkerStatus& worker = *pool.add_workers() = FromBinary<WorkerStatus>(status.text);
    for (const TemplateStatus& offered : worker.templates()) {
      TemplateStatus& total = totals[PinnedOf(offered)];
      total.set_name(offered.name());
      total.set_tenant(offered.tenant());
      total.set_version(offered.version());
      if (!offered.progress().empty()) total.set_progress(offered.progress());
      total.set_ready(total.ready() + offered.ready());
      total.set_target(total.target() + offered.target());
    }
  }
  for (auto& [name, total] : totals) *pool.add_templates() = std::move(total);
  co_return pool;
}

Task<> Registry::Ping() { co_await redis_.Call({"PING"}); }

}  // namespace bulkhead
