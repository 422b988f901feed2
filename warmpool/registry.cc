#include "warmpool/registry.h"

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

NoClaim ParseNoClaim(std::string_view reason) {
  if (reason == "no job place") return NoClaim::kNoJobPlace;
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
                                        std::to_string(offer.seen_claims.size())};
  arguments.insert(arguments.end(), offer.seen_claims.begin(), offer.seen_claims.end());
  const auto add = [&](std::string figure, uint64_t value) {
    arguments.push_back(std::move(figure));
    arguments.push_back(std::to_string(value));
  };
  add("any", 1);
  add("free", offer.status.free());
  add("jobs", offer.free_jobs);
  add("vcpus", offer.free.vcpus);
  add("memory", offer.free.memory_mib);
  add("disk", offer.free.disk_mib);
  add("largest_disk", offer.status.largest().disk_mib());
  add("default_memory", offer.default_size.memory_mib);
  add("default_disk", offer.default_size.disk_mib);
  for (const std::string& vmm : offer.vmms) add("vmm:" + vmm, 1);
  for (const TemplateStatus& offered : offer.status.templates()) {
    add("has:" + PinnedOf(offered), 1);
    add("ready:" + PoolName(PinnedOf(offered), SizeOf(offered.size()), offer.default_size),
        offered.ready());
  }
  for (const auto& [tenant, usage] : offer.usage) {
    add("used:vms:" + tenant.str(), usage.vms);
    add("used:vcpus:" + tenant.str(), usage.size.vcpus);
    add("used:memory:" + tenant.str(), usage.size.memory_mib);
    add("used:disk:" + tenant.str(), usage.size.disk_mib);
  }

  co_await Run(std::move(arguments));
}

Task<> Registry::Withdraw(const WorkerId& worker) {
  co_await Run({"withdraw", worker.name(), worker.instance()});
}

Task<std::variant<Claim, NoClaim>> Registry::TryClaim(const MachineRequest& request,
                                                      const ClaimTerms& terms) {
  Claim claim{.id = RandomHex(8)};
  const Resources& size = request.size;
  const Config::Quota& quota =
      request.counts_in_quota ? terms.quota : Config::Quota::default_instance();
  std::vector<std::string> arguments = {"claim",
                                        claim.id,
                                        request.tenant.str(),
                                        request.pinned_template,
                                        PoolName(request.pinned_template, size, terms.default_size),
                                        request.vmm,
                                        request.near,
                                        request.on};
  for (const int64_t number : std::initializer_list<int64_t>{
           expiry_ / 1ms, request.is_job, terms.spare, kVmmOverheadMib, size.vcpus, size.memory_mib,
           size.disk_mib, quota.max_vms(), quota.max_vcpus(), quota.max_memory_mib(),
           quota.max_disk_mib()})
    arguments.push_back(std::to_string(number));
  const RedisValue reply = co_await Run(std::move(arguments));

  if (reply.elements.empty()) co_return ParseNoClaim(reply.text);
  claim.worker.set_name(reply.elements.at(0).text);
  claim.worker.set_instance(reply.elements.at(1).text);
  co_return claim;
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
