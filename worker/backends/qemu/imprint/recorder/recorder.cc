// The library that makes an imprint of the process that it is loaded into. See ../layout.h.
#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <csetjmp>
#include <tuple>

#include "worker/backends/qemu/imprint/layout.h"
#include "worker/backends/qemu/imprint/recorder/parts.h"
#include "worker/backends/qemu/imprint/require.h"
#include "worker/backends/qemu/preload/contract.h"

namespace bulkhead::imprint {
namespace {

ucontext_t recording;
volatile sig_atomic_t revived;
bool is_copy;
std::array<struct sigaction, NSIG> actions;

void CarryOn() {
  revived = true;
  setcontext(&recording);
}

void ComeBack() {
  give_up = nullptr;
  is_copy = true;
  RestoreLandmarks();
  ReopenDescriptors();
  OfferFaults();
  for (int number = 1; number < NSIG; ++number) sigaction(number, &actions[number], nullptr);
  RestartThreads();
}

// It returns once here, with false, and once in each copy.
bool RecordTo(int output) {
  GatherThreads();
  NoteDescriptors(output);
  NoteLandmarks();
  for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &actions[number]);
  revived = false;
  getcontext(&recording);
  revived ? ComeBack() : WriteMemory(output, CarryOn);
  return revived;
}

// A user's VM runs here, so a failure only leaves the worker without a file.
void RecordChanges() {
  static jmp_buf failed;
  if (setjmp(failed) == 0) {               // NOLINT(cert-err52-cpp): there are no exceptions here.
    give_up = [] { longjmp(failed, 1); };  // NOLINT(cert-err52-cpp)
    const int file = memfd_create("changes", MFD_ALLOW_SEALING);
    Require(file >= 0 && dup2(file, kRecordedFd) >= 0 && close(file) == 0, "make a file");
    if (RecordTo(kRecordedFd)) return;
  } else {
    close(kRecordedFd);
  }
  give_up = nullptr;
  std::array<char, 64> event{};
  const int size = snprintf(event.data(), event.size(), "{\"event\": \"%s\"}\n", kRecordedEvent);
  std::ignore = write(kMonitorFd, event.data(), size);
  ReleaseThreads();
}

void Record() {
  if (is_copy) return RecordChanges();
  if (!RecordTo(kImprintFd)) _exit(0);
}

void OnSignal(int /*number*/, siginfo_t* signal, void* /*context*/) {
  if (signal->si_code != SI_TKILL) Refuse("go on", "the process has met an arithmetic fault");
  const int interrupted_errno = errno;
  gettid() == getpid() ? Record() : StandStill();
  errno = interrupted_errno;
}

[[gnu::constructor]] void Install() {
  NoteInheritance();
  struct sigaction action{.sa_flags = SA_SIGINFO | SA_RESTART};
  action.sa_sigaction = OnSignal;
  sigfillset(&action.sa_mask);
  sigaction(kRecordSignal, &action, nullptr);
}

template <class Function>
Function* Next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// Stands in front of libseccomp's, because a filter cannot be read back once it is in force.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int seccomp_load(void* filter) {
  Require(Next<int(void*, int)>("seccomp_export_bpf")(filter, kFilterFd) == 0, "save the filter");
  close(kFilterFd);
  return Next<int(void*)>("seccomp_load")(filter);
}

// Stands in for liburing's, because a ring's state is in the kernel. QEMU then polls instead.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int io_uring_queue_init(unsigned /*entries*/,
                                                                  void* /*ring*/,
                                                                  unsigned /*flags*/) {
  return -ENOSYS;
}

}  // namespace bulkhead::imprint
