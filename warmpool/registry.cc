#include "warmpool/registry.h"

#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/messages.h"
#include "base/text/format.h"
#include "base/text/text.h"
#include "model/capacity.h"

namespace bulkhead {

std::string_view RegistryScript();

namespace {

std::string PinnedOf(const TemplateStatus& status) {
  return status.version().empty() ? status.name()
                                  : Format("{}@{}", status.name(), status.version());
}

using Json = nlohmann::json;

// What the script reads fastest.
std::string Packed(const Json& value) {
  std::string bytes;
  Json::to_msgpack(value, bytes);
  return bytes;
}

Json SizeForScript(uint32_t vms, const Resources& size) {
  return {vms, size.vcpus, size.memory_mib, size.disk_mib};
}

Json OfferForScript(const Offer& offer) {
  Json table;
  table["free"] = offer.status.free();
  table["jobs"] = offer.free_jobs;
  table["vcpus"] = offer.free.vcpus;
  table["memory"] = offer.free.memory_mib;
  table["disk"] = offer.free.disk_mib;
  table["largest_disk"] = offer.status.largest().disk_mib();
  table["default_memory"] = offer.default_size.memory_mib;
  table["default_disk"] = offer.default_size.disk_mib;
  Json& vmms = table["vmms"] = Json::array();
  for (const std::string& vmm : offer.vmms) vmms.push_back("vmm:" + vmm);
  Json& stock = table["stock"] = Json::object();
  for (const TemplateStatus& offered : offer.status.templates()) {
    stock["has:" + PinnedOf(offered)] = 1;
    const std::string pool =
        "ready:" + PoolName(PinnedOf(offered), SizeOf(offered.size()), offer.default_size);
    stock[pool] = stock.value(pool, 0U) + offered.ready();
  }
  Json& used = table["used"] = Json::object();
  for (const auto& [tenant, usage] : offer.usage)
    used["tenant:" + tenant.str()] = SizeForScript(usage.vms, usage.size);
  return table;
}

NoClaim ParseNoClaim(std::string_view reason) {
  if (reason == "no job place") return NoClaim::kNoJobPlace;
  if (reason == "outranked") return NoClaim::kOutranked;
  if (reason == "quota used up") return NoClaim::kQuotaUsedUp;
  if (reason == "larger than quota") return NoClaim::kLargerThanQuota;
  return reason == "incompatible" ? NoClaim::kNoCompatibleWorker : NoClaim::kNoRoom;
}

}  // namespace

Task<> Registry::Announce(const WorkerId& worker, const Offer& offer) {
  std::vector<std::string> arguments = {"announce",
                                        worker.name(),
                                        worker.instance(),
                                        offer.status.SerializeAsString(),
                                        std::to_string(expiry_ / 1ms),
                                        Packed(OfferForScript(offer))};
  arguments.insert(arguments.end(), offer.seen_claims.begin(), offer.seen_claims.end());
  co_await Run(std::move(arguments));
}

Task<> Registry::Withdraw(const WorkerId& worker) {
  co_await Run({"withdraw", worker.name(), worker.instance()});
}

Task<Claims> Registry::TryClaim(const MachineRequest& request, const ClaimTerms& terms) {
  const Quota& quota = request.counts_in_quota ? terms.quota : Quota::default_instance();
  const uint32_t vms = request.on.empty() ? 1 : 0;
  const Json numbers = {terms.count,
                        expiry_ / 1ms,
                        request.is_job ? 1 : 0,
                        request.priority,
                        terms.spare,
                        vms * kVmmOverheadMib,
                        SizeForScript(vms, request.size),
                        SizeForScript(quota.max_vms(), LimitsOf(quota))};
  const RedisValue reply = co_await Run(
      {"claim", RandomHex(6), request.tenant.str(), request.pinned_template,
       request.restores ? "" : PoolName(request.pinned_template, request.size, terms.default_size),
       request.vmm, request.near, request.on, Packed(numbers)});
  Claims claims;
  for (const RedisValue& outcome : reply.elements) {
    if (outcome.elements.empty()) {
      claims.refusal = ParseNoClaim(outcome.text);
    } else {
      Claim& claim = claims.granted.emplace_back(Claim{.id = outcome.elements.at(2).text});
      claim.worker.set_name(outcome.elements[0].text);
      claim.worker.set_instance(outcome.elements[1].text);
    }
  }
  co_return claims;
}

Task<> Registry::NoteWaiting(const MachineRequest& request, Duration span) {
  const Json numbers = {span / 1ms, request.priority, SizeForScript(1, request.size)};
  co_await Run({"waiting", request.tenant.str(), Packed(numbers)});
}

Task<PoolStatus> Registry::Status() {
  PoolStatus pool;
  std::map<std::pair<std::string, Resources>, TemplateStatus> totals;
  for (const RedisValue& status : (co_await Run({"statuses"})).elements) {
    const WorkerStatus& worker = *pool.add_workers() = FromBinary<WorkerStatus>(status.text);
    for (const TemplateStatus& offered : worker.templates()) {
      TemplateStatus& total = totals[{PinnedOf(offered), SizeOf(offered.size())}];
      *total.mutable_size() = offered.size();
      total.set_name(offered.name());
      total.set_tenant(offered.tenant());
      total.set_version(offered.version());
      if (!offered.progress().empty()) total.set_progress(offered.progress());
      total.set_ready(total.ready() + offered.ready());
      total.set_target(total.target() + offered.target());
    }
  }
  auto& workers = *pool.mutable_workers();
  std::sort(workers.pointer_begin(), workers.pointer_end(),
            [](const auto* a, const auto* b) { return a->name() < b->name(); });
  for (auto& [name, total] : totals) *pool.add_templates() = std::move(total);
  co_return pool;
}

Task<TenantUsage> Registry::UsageOf(const Tenant& tenant) {
  const RedisValue reply = co_await Run({"usage", tenant.str()});
  const auto part = [&](size_t index) {
    return ParseNumber<uint32_t>(reply.elements.at(index).text).value_or(0);
  };
  co_return TenantUsage{part(0), {part(1), part(2), part(3)}};
}

Task<RedisValue> Registry::Run(std::vector<std::string> arguments) {
  // In the script's order. The tag in braces keeps them on one node of a cluster.
  static const std::vector<std::string> kKeys = {
      "bulkhead:{pool}:offers", "bulkhead:{pool}:statuses", "bulkhead:{pool}:expiries",
      "bulkhead:{pool}:totals", "bulkhead:{pool}:index"};
  return redis_.Eval(RegistryScript(), kKeys, std::move(arguments));
}

Task<> Registry::Ping() { co_await redis_.Call({"PING"}); }

}  // namespace bulkhead
