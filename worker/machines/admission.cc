#include "worker/machines/admission.h"

#include "base/bytes.h"
#include "base/io/disk.h"

namespace bulkhead {
namespace {

Resources WithoutBuffers(Resources size) {
  size.buffer_mib = 0;
  return size;
}

Resources ChargeForVm(const Resources& size) { return ChargeFor(WithoutBuffers(size)); }

[[noreturn]] void FailForRoom() { Fail(Code::kUnavailable, "the worker has no room"); }

}  // namespace

Admission::Reservation::Reservation(Admission& admission, Tenant tenant, const Resources& size,
                                    Purpose purpose)
    : admission_(admission), tenant_(std::move(tenant)), purpose_(purpose) {
  if (purpose_ == Purpose::kJob) ++admission_.jobs_;
  Set(size);
}

Admission::Reservation::~Reservation() {
  if (purpose_ == Purpose::kJob) --admission_.jobs_;
  admission_.written_mib_ -= written_mib_;
  admission_.room_grew_ = true;
  Set({});
}

void Admission::Reservation::Resize(Resources size) {
  size.buffer_mib = size_.buffer_mib;
  if (size == size_) return;
  if (!size.FitsIn(size_)) admission_.RequireRoom(size, size_);
  if (!size_.FitsIn(size)) admission_.room_grew_ = true;
  Set(size);
}

void Admission::Reservation::Set(const Resources& size) {
  const auto vms_in = [](const Resources& each) { return each.memory_mib > 0 ? 1U : 0U; };
  admission_.charged_ = admission_.charged_ - ChargeFor(size_) + ChargeFor(size);
  TenantUsage& usage = admission_.usage_[tenant_];
  usage = {usage.vms - vms_in(size_) + vms_in(size), usage.size - size_ + size};
  if (usage == TenantUsage()) admission_.usage_.erase(tenant_);
  if (purpose_ != Purpose::kJob) admission_.meter_.NoteChange(tenant_, size_, size, WallNow());
  size_ = size;
  admission_.changed_.Notify();
}

// The shares add up to what the worker has. So once that is used up, some machine is over its
// share, and no other need suffer. Even that one may run, as long as it writes little more.
bool Admission::Reservation::NoteDiskUse(uint32_t written_mib) {
  constexpr uint32_t kSlackMib = 16;
  admission_.written_mib_ = admission_.written_mib_ - written_mib_ + written_mib;
  written_mib_ = written_mib;
  const bool plenty = admission_.written_mib_ <= admission_.worker_.disk_mib();
  if (plenty || !written_in_plenty_mib_) written_in_plenty_mib_ = written_mib;
  const uint32_t share_mib = size_.disk_mib / admission_.worker_.disk_overcommit();
  return written_mib <= std::max(share_mib, *written_in_plenty_mib_ + kSlackMib);
}

Admission::Admission(Config::Worker worker, Path folder, const HeldLease& lease, Signal& changed)
    : worker_(std::move(worker)),
      disk_limit_mib_(worker_.disk_mib() > 0 ? worker_.disk_mib() : UINT32_MAX),
      folder_(std::move(folder)),
      lease_(lease),
      changed_(changed),
      largest_disk_mib_(worker_.vm_disk_mib()) {
  MeasureDisk();
}

Admission::Reserved Admission::Admit(const Tenant& tenant, const Resources& size, Purpose purpose) {
  if (purpose == Purpose::kJob && FreeJobs() == 0) FailForRoom();
  RequireRoom(size, {});
  return Reserved(new Reservation(*this, tenant, size, purpose));
}

bool Admission::Fits(const Resources& size) const {
  return open() && ChargeForVm(size).FitsIn(Free());
}

Task<Admission::Reserved> Admission::AwaitRoom(Tenant tenant, Resources size) {
  RequirePossible(size);
  while (!Fits(size)) co_await Within(1s, changed_);
  co_return Admit(tenant, size);
}

Task<Admission::Reserved> Admission::AwaitBuffer(Tenant tenant, uint32_t buffer_mib) {
  constexpr uint32_t kMostForTenantMib = 256;
  if (buffer_mib == 0) co_return nullptr;
  const auto held = [&] { return usage_.contains(tenant) ? usage_.at(tenant).size.buffer_mib : 0; };
  while (held() > 0 && held() + buffer_mib > kMostForTenantMib) co_await changed_.Wait();
  co_return Reserved(new Reservation(*this, tenant, {.buffer_mib = buffer_mib}, Purpose::kOther));
}

void Admission::Close() {
  closed_ = true;
  changed_.Notify();
}

Task<> Admission::KeepMeasuring() {
  for (;; co_await Sleep(1s)) MeasureDisk();
}

void Admission::NoteClaim(const std::string& claim) {
  if (claim.empty()) return;
  seen_claims_.push_back(claim);
  changed_.Notify();
}

Resources Admission::Largest() const {
  Resources capacity = CapacityOf(worker_);
  capacity.disk_mib = largest_disk_mib_;
  return LargestIn(capacity, largest_disk_mib_);
}

// A quarter is left for snapshots, images and whatever else the host keeps there.
void Admission::MeasureDisk() {
  const uint64_t usable_mib = (DiskSpaceAt(folder_).free / 1_MiB + written_mib_) * 3 / 4;
  worker_.set_disk_mib(std::clamp<uint64_t>(usable_mib, 1, disk_limit_mib_));
  largest_disk_mib_ = std::max(largest_disk_mib_, worker_.disk_mib());
}

void Admission::RequireRoom(const Resources& size, const Resources& in_place_of) const {
  RequirePossible(size);
  if (!open() || !(ChargeForVm(size) - ChargeForVm(in_place_of)).FitsIn(Free())) FailForRoom();
}

void Admission::RequirePossible(const Resources& size) const {
  if (WithoutBuffers(size).FitsIn(Largest())) return;
  Fail(Code::kInvalidArgument,
       "the worker can hold a VM with at most {}, not {}; see worker.memory_mib, worker.cores and "
       "worker.disk_mib",
       Largest().ToString(), size.ToString());
}

}  // namespace bulkhead
