#include "guest/languages/python.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/async/combinators.h"
#include "base/defer.h"
#include "base/error.h"
#include "base/text/text.h"
#include "guest/files/draft.h"
#include "guest/processes/user.h"

namespace bulkhead {
std::string_view PythonHook();
}

namespace bulkhead::guest {
namespace {

constexpr const char* kExitNotices = "/run/bulkhead/python-exit";

// "R", and then these, each ended by NUL: the script to which main.py is only a link, if it is one;
// the number of arguments; those; and the variables.
std::string Orders(const ProcessSpec& spec, int command_size, std::string_view real_script) {
  std::string orders =
      Format("R{0}{2}{1}{2}", real_script, spec.command_size() - command_size, '\0');
  for (int i = command_size; i < spec.command_size(); ++i) orders += spec.command(i) + '\0';
  for (const auto& [name, value] : spec.env()) orders += Format("{}={}{}", name, value, '\0');
  return orders;
}

// The module that this image's Python imports last as it starts; nothing if it cannot be parked.
Task<std::string> HookModule() {
  Command probe{.argv = {"python3", "-c",
                         "import site, sys; assert sys.version_info >= (3, 10); "
                         "print('user' if site.ENABLE_USER_SITE else 'site', end='customize')"},
                .environment = UserEnvironment(),
                .account = FindUser().account};
  std::optional<ProcessOutput> output;
  co_await Failure(StoreResult(Capture(std::move(probe)), output));
  co_return output && output->status.ok() ? output->out : "";
}

}  // namespace

bool IsAmongPackages(const Path& file) {
  return std::ranges::any_of(
      file, [](const Path& part) { return part == ".local" || part == "site-packages"; });
}

bool AffectsStartUp(std::string_view variable) {
  constexpr std::array<std::string_view, 9> kPrefixes = {
      "PYTHON", "_PYTHON", "LD_", "LC_", "LANG", "LOCPATH", "GLIBC_", "MALLOC_", "OPENSSL_"};
  return variable == "HOME" || variable == "PATH" || variable == "TZ" ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return variable.starts_with(prefix); });
}

bool ParkedPythons::Suits(const ProcessSpec& spec, const std::vector<Path>& input_files) const {
  return std::ranges::mismatch(command_, spec.command()).in1 == command_.end() &&
         std::ranges::none_of(spec.env(),
                              [](const auto& entry) { return AffectsStartUp(entry.first); }) &&
         std::ranges::none_of(input_files, IsAmongPackages);
}

Task<> ParkedPythons::Start(const Warm& warm) {
  const std::string hook = co_await HookModule();
  if (hook.empty() && warm.preload().empty()) co_return;
  if (hook.empty())
    Fail(Code::kInvalidArgument, "to preload modules, python3 must be 3.10 or later");
  const Path hook_folder = "/run/bulkhead/python";
  MakeFolder(hook_folder, 0755);
  const Defer remove([&] { RemoveTree(hook_folder); });
  WriteFile(hook_folder / (hook + ".py"), PythonHook(), 0644);

  Checked(mkfifo(kExitNotices, 0600), "make a pipe");
  const Account account = FindUser().account;
  Checked(chown(kExitNotices, account.uid, account.gid), "make a pipe");

  command_ = {"python3", "-u", FreeScriptName(kPythonScript)};
  for (ParkedProcess* parked : {&for_rehearsal_, &for_job_}) {
    if (parked == &for_rehearsal_ && warm.lean()) continue;
    Command command{.argv = command_, .environment = UserEnvironment()};
    std::string& path = command.environment["PYTHONPATH"];
    path.insert(0, hook_folder.native() + (path.empty() ? "" : ":"));
    command.environment["BULKHEAD_PRELOAD"] = Join(warm.preload(), " ");
    *parked = co_await ParkedProcess::Start(std::move(command));
    if (!parked->is_waiting()) {
      Fail(Code::kInvalidArgument, "Python did not start: {}",
           Trim(parked->process->err.ReadNow().value_or("")));
    }
    parked->process->exit_notices = std::make_unique<FdStream>(OpenFile(kExitNotices, O_RDWR));
  }
}

Task<std::unique_ptr<UserProcess>> ParkedPythons::Release(const ProcessSpec& spec,
                                                          const std::vector<Path>& input_files,
                                                          bool rehearsal) {
  ParkedProcess& parked = rehearsal ? for_rehearsal_ : for_job_;
  if (!Suits(spec, input_files)) co_return nullptr;
  if (rehearsal && for_job_.is_waiting()) {
    co_await for_job_.Ask("L");  // It warms up its own code.
    for_job_.process->RestartMeter();
  }
  if (!parked.is_waiting()) co_return nullptr;
  co_return co_await parked.Release(Orders(spec, static_cast<int>(command_.size()), {}));
}

// The name that it will open is fixed, so that becomes a link, which it removes once it has.
Task<std::unique_ptr<UserProcess>> ParkedPythons::ReleaseForExec(
    ProcessSpec spec, const std::vector<Path>& input_files) {
  if (!for_job_.is_waiting() || std::cmp_less(spec.command_size(), command_.size()))
    co_return nullptr;
  const std::string script =
      std::exchange(*spec.mutable_command(static_cast<int>(command_.size()) - 1), command_.back());
  if (!script.starts_with(kDraftPrefix) || !Suits(spec, input_files)) co_return nullptr;
  {
    const FilesAsUser as_user(FindUser().account);
    if (symlink(script.c_str(), (defaults().folder / command_.back()).c_str()) != 0)
      co_return nullptr;
  }
  co_return co_await for_job_.Release(Orders(spec, static_cast<int>(command_.size()), script));
}

}  // namespace bulkhead::guest
