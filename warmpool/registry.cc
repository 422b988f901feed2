#include "warmpool/registry.h"

#include "base/crypto.h"
#include "base/messages.h"
#include "base/text/format.h"

namespace bulkhead {

std::string_view RegistryScript();

namespace {

std::string PinnedOf(const TemplateStatus& status) {
  return status.version().empty() ? status.name()
                                  : Format("{}@{}", status.name(), status.version());
}

NoClaim ParseNoClaim(std::string_view reason) {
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
  add("memory", offer.status.free_memory_mib());
  add("default", offer.default_memory_mib);
  for (const std::string& vmm : offer.vmms) add("vmm:" + vmm, 1);
  for (const TemplateStatus& offered : offer.status.templates()) {
    add("has:" + PinnedOf(offered), 1);
    add("ready:" + PinnedOf(offered), offered.ready());
  }
  for (const auto& [tenant, usage] : offer.usage) {
    add("vms:" + tenant, usage.vms);
    add("mib:" + tenant, usage.memory_mib);
  }
  co_await Run(std::move(arguments));
}

Task<> Registry::Withdraw(const WorkerId& worker) {
  co_await Run({"withdraw", worker.name(), worker.instance()});
}

Task<std::variant<Claim, NoClaim>> Registry::TryClaim(const VmWanted& wanted, uint32_t spare) {
  using std::to_string;
  Claim claim{.id = RandomHex(8)};
  const RedisValue reply = co_await Run(
      {"claim", claim.id, to_string(expiry_ / 1ms), to_string(spare), wanted.pinned_template,
       to_string(wanted.memory_mib), wanted.vmm, wanted.near, wanted.tenant,
       to_string(wanted.quota.max_vms()), to_string(wanted.quota.max_memory_mib())});
  if (reply.elements.empty()) co_return ParseNoClaim(reply.text);
  claim.worker.set_name(reply.elements.at(0).text);
  claim.worker.set_instance(reply.elements.at(1).text);
  co_return claim;
}

Task<PoolStatus> Registry::Status() {
  PoolStatus pool;
  std::map<std::string, TemplateStatus> totals;
  for (const RedisValue& status : (co_await Run({"statuses"})).elements) {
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
  auto& workers = *pool.mutable_workers();
  std::sort(workers.pointer_begin(), workers.pointer_end(),
            [](const auto* a, const auto* b) { return a->name() < b->name(); });
  for (auto& [name, total] : totals) *pool.add_templates() = std::move(total);
  co_return pool;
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
