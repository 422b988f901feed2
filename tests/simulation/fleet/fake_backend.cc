#include "tests/simulation/fleet/fake_backend.h"

#include <csignal>

#include "base/async/combinators.h"
#include "base/io/socket.h"
#include "snapshots/page_tree.h"
#include "tests/simulation/fleet/fake_guest.h"
#include "tests/simulation/world/world.h"

namespace bulkhead::simulation {
namespace {

constexpr const char* kFingerprint = "fake 1";

Task<> TakeUpTo(Duration longest) {
  return Sleep(TheWorld().chance.Between(longest / 10, longest));
}

class FakeVm final : public Vm {
 public:
  FakeVm(Ledger& ledger, const std::string& host, SnapshotNeeds needs, std::string diary)
      : needs_(std::move(needs)) {
    Ledger::Vm facts{.host = host, .crash = [this] { Kill(); }};
    SetSize(facts.size, SizeOf(needs_));
    guest_.emplace(ledger, std::move(facts), std::move(diary));
  }

  Task<Channels> Resume() override {
    co_await TakeUpTo(1ms);
    guest().SetRunning(true);
    co_return Channels::kKept;
  }
  Task<> Pause() override {
    co_await TakeUpTo(1ms);
    guest().SetRunning(false);
  }
  void Kill() override {
    guest_.reset();
    ended_.Set();
  }

  Fd Connect(Channel channel) override {
    return channel == Channel::kControl ? guest().Connect() : SocketPair().first;
  }
  Task<ExitStatus> Wait() override {
    co_await ended_.Wait();
    co_return ExitStatus{128 + SIGKILL, SIGKILL};
  }
  std::string LastWords() override { return ""; }

  FakeGuest& guest() {
    if (!guest_) Fail(Code::kUnavailable, "the VMM has ended");
    return *guest_;
  }
  const SnapshotNeeds& needs() const { return needs_; }
  void GrowDisk(uint32_t disk_mib) {
    needs_.set_disk_mib(std::max(disk_mib, needs_.disk_mib()));
    guest().Resize(SizeOf(needs_));
  }

 private:
  SnapshotNeeds needs_;
  std::optional<FakeGuest> guest_;
  Event ended_;
};

FakeVm& FakeVmOf(Machine& machine) { return static_cast<FakeVm&>(machine.vm()); }

class FakeBackend final : public Backend {
 public:
  FakeBackend(BackendContext context, Ledger& ledger, VmFaults& faults)
      : context_(std::move(context)), ledger_(ledger), faults_(faults) {}

  Identity identity() const override { return {"fake", "none", "microvm", {kFingerprint}}; }

  Task<std::shared_ptr<const PreparedTemplate>> Prepare(std::string pinned, Blueprint blueprint,
                                                        Progress) override {
    SnapshotNeeds needs;
    needs.set_vmm(kFingerprint);
    needs.set_template_(pinned);
    needs.set_image(blueprint.layer_ids.front());
    needs.set_disk_grows(true);
    SetSize(needs, SizeOf(blueprint.settings));
    co_await TakeUpTo(200ms);
    co_return std::make_shared<Template>(*this, std::move(needs));
  }

  Task<std::unique_ptr<Machine>> Boot(const Blueprint&, TemporaryFolder) override {
    Fail(Code::kInternal, "a simulated worker builds no templates");
  }

  Task<std::unique_ptr<Machine>> Restore(const Tenant& tenant, const SnapshotRecord& record,
                                         DriveFiles) override {
    co_return co_await Start(record.needs(), co_await DiaryIn(tenant, record));
  }

  Task<SnapshotRecord> Save(Machine& machine, const SandboxKey& owner, Snapshot label,
                            Afterwards afterwards) override {
    std::optional<SnapshotRecord> record;
    const auto save = [&]() -> Task<> {
      co_await machine.Pause();
      co_await TakeUpTo(100ms);
      const std::string diary = FakeVmOf(machine).guest().diary();
      if (afterwards == Afterwards::kResume) co_await machine.Resume();
      if (faults_.saves_fail.Strikes()) Fail(Code::kInternal, "{}", kInjectedFault);
      record = co_await Commit(owner, label, FakeVmOf(machine).needs(), diary);
    };
    const auto error = co_await Failure(save());
    if (!error) co_return *record;
    co_await machine.Resume();
    throw Error(*error);
  }

  Task<SnapshotRecord> Reboot(const SandboxKey& owner, const SnapshotRecord& record, Resources size,
                              DriveFiles) override {
    SnapshotNeeds needs = record.needs();
    needs.set_vcpus(size.vcpus);
    needs.set_memory_mib(size.memory_mib);
    const auto machine = co_await Start(needs, co_await DiaryIn(owner.tenant, record));
    Snapshot label;
    label.set_kind(Snapshot::BOOT);
    label.set_parent_id(record.snapshot().id());
    co_return co_await Save(*machine, owner, label, Afterwards::kStayPaused);
  }

  Task<> GrowDisk(Machine& machine, uint32_t disk_mib) override {
    co_await TakeUpTo(10ms);
    FakeVmOf(machine).GrowDisk(disk_mib);
  }

 private:
  class Template final : public PreparedTemplate {
   public:
    Template(FakeBackend& backend, SnapshotNeeds needs)
        : backend_(backend), needs_(std::move(needs)) {}

    Task<std::unique_ptr<Machine>> Start(const Path&, DriveFiles) const override {
      return backend_.Start(needs_, "");
    }
    Task<> Rehearse(Machine&, Interpreter) const override { return TakeUpTo(20ms); }

   private:
    FakeBackend& backend_;
    SnapshotNeeds needs_;
  };

  Task<std::unique_ptr<Machine>> Start(SnapshotNeeds needs, std::string diary) {
    co_await TakeUpTo(50ms);
    if (faults_.starts_fail.Strikes()) Fail(Code::kInternal, "{}", kInjectedFault);
    auto machine = std::make_unique<Machine>(
        TemporaryFolder(context_.folder / "vms"),
        std::make_unique<FakeVm>(ledger_, context_.worker, std::move(needs), std::move(diary)));
    co_await machine->Resume();
    co_await machine->Prepare();
    co_return machine;
  }

  Task<SnapshotRecord> Commit(const SandboxKey& owner, const Snapshot& label,
                              const SnapshotNeeds& needs, const std::string& diary) {
    SnapshotRecord draft;
    *draft.mutable_snapshot() = label;
    *draft.mutable_needs() = needs;
    draft.set_made_on(context_.worker);
    co_return co_await context_.contents.Commit(
        owner, draft, [&](ChunkWriter& writer, SnapshotContent& content) -> Task<> {
          content.set_devices(ToField(co_await writer.AddOne(diary)));
        });
  }

  Task<std::string> DiaryIn(const Tenant& tenant, const SnapshotRecord& record) {
    const OpenSnapshot snapshot = co_await context_.contents.Open(tenant, record);
    co_return co_await snapshot.ReadDevices();
  }

  const BackendContext context_;
  Ledger& ledger_;
  VmFaults& faults_;
};

}  // namespace

BackendsOpener FakeBackends(Ledger& ledger, VmFaults& faults) {
  return [&](BackendContext context) -> Task<Backends> {
    const Image base{Path(context.config.storage().cache_dir()) / "base"};
    MakeFolder(base.folder);
    WriteFile(base.root(), "");
    context.templates.SetBase(base);
    Backends backends;
    backends.Add(std::make_unique<FakeBackend>(std::move(context), ledger, faults));
    co_return backends;
  };
}

}  // namespace bulkhead::simulation
