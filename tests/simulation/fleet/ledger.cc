#include "tests/simulation/fleet/ledger.h"

#include "model/capacity.h"
#include "tests/simulation/world/world.h"

namespace bulkhead::simulation {

void Ledger::Check(const Vm& vm) const {
  CheckThatItIsAlone(vm);
  CheckRoom(workers_.at(vm.host));
}

void Ledger::NoteStart(Vm& vm, const std::string& program) {
  TheWorld().history.Tell(Format("{} starts on {} {}", program, vm.host, vm.sandbox));
  const uint32_t allowed = allowed_.try_emplace(program, 1).first->second;
  if (++starts_[program] > allowed) {
    TheWorld().Fail(
        Format("{} has started {} times, and may start {}", program, starts_[program], allowed));
  }
  vm.programs.insert(program);
  Check(vm);
}

uint32_t Ledger::starts(const std::string& program) const {
  return starts_.contains(program) ? starts_.at(program) : 0;
}

std::vector<Ledger::Vm*> Ledger::VmsOf(const std::string& name) const {
  std::vector<Vm*> found;
  std::ranges::copy_if(vms_, std::back_inserter(found), [&](const Vm* vm) {
    return vm->sandbox == name || vm->programs.contains(name);
  });
  return found;
}

void Ledger::CheckThatItIsAlone(const Vm& vm) const {
  if (!vm.can_have_effects()) return;
  std::multiset<std::string> names = vm.programs;
  if (!vm.sandbox.empty()) names = {vm.sandbox};
  for (const std::string& name : names) {
    for (const Vm* other : VmsOf(name)) {
      if (other != &vm && other->can_have_effects())
        TheWorld().Fail(Format("{} is live twice, on {} and {}", name, other->host, vm.host));
    }
  }
}

void Ledger::CheckRoom(const Config::Worker& worker) const {
  const auto check = [&](const char* unit, uint32_t (Size::*part)() const, uint64_t capacity,
                         uint32_t overhead = 0) {
    uint64_t used = 0;
    for (const Vm* vm : vms_) {
      if (vm->host == worker.name() && vm->in_use()) used += (vm->size.*part)() + overhead;
    }
    if (used > capacity)
      TheWorld().Fail(
          Format("the VMs of {} use {} {}, of {}", worker.name(), used, unit, capacity));
  };
  check("MiB of memory", &Size::memory_mib, worker.memory_mib(), kVmmOverheadMib);
  check("vCPUs", &Size::vcpus, uint64_t{worker.cores()} * worker.cpu_overcommit());
  check("MiB of disk", &Size::disk_mib, uint64_t{worker.disk_mib()} * worker.disk_overcommit());
}

}  // namespace bulkhead::simulation
