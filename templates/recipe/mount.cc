#include "templates/recipe/mount.h"

#include <sys/stat.h>

#include <set>

#include "base/error.h"
#include "base/io/files.h"
#include "base/text/text.h"
#include "templates/recipe/file_mode.h"

namespace bulkhead::recipe {
namespace {

class Options {
 public:
  explicit Options(std::string_view list) {
    static const std::map<std::string, std::string> kSynonyms = {{"destination", "target"},
                                                                 {"dst", "target"},
                                                                 {"ro", "readonly"},
                                                                 {"rw", "readwrite"},
                                                                 {"src", "source"}};
    static const std::set<std::string> kKnown = {
        "env",      "from",    "gid",  "id",     "mode",   "readonly", "readwrite",
        "required", "sharing", "size", "source", "target", "type",     "uid"};
    for (const std::string_view option : Split(list, ',')) {
      const auto [written, value] = Cut(option, '=');
      std::string name = ToLower(written);
      if (kSynonyms.contains(name)) name = kSynonyms.at(name);
      if (!kKnown.contains(name))
        Fail(Code::kInvalidArgument, "--mount does not take {}", Quote(written));
      values_[name] = written == option ? "true" : value;
    }
  }

  bool Has(const std::string& name) const { return values_.contains(name); }
  bool IsOn(const std::string& name) const { return Text(name, "false") != "false"; }
  std::string Text(const std::string& name, const std::string& otherwise = {}) const {
    return Has(name) ? values_.at(name) : otherwise;
  }

  void ApplyTo(guest::Entry& entry) const {
    if (Has("mode")) entry.set_mode(ChangeMode(entry.mode(), Text("mode")));
    entry.set_uid(Number("uid"));
    entry.set_gid(Number("gid"));
  }

 private:
  uint32_t Number(const std::string& name) const {
    if (const auto number = ParseNumber<uint32_t>(Text(name, "0"))) return *number;
    Fail(Code::kInvalidArgument, "the {} of a mount is a number, not {}", name, Quote(Text(name)));
  }

  std::map<std::string, std::string> values_;
};

std::string TargetOf(const Step& step, const std::string& written) {
  const Path target = (Path(step.folder) / written / "").lexically_normal().parent_path();
  if (target == "/") Fail(Code::kInvalidArgument, "nothing can be mounted on /");
  return target;
}

// No guest ever has a secret. The step gets a stand-in, and the gateway sends the real one in place
// of whatever credentials a request has.
void AddSecret(Step& step, const Options& options, const Egress& egress) {
  const std::string id =
      options.Text("id", options.Text("source", Path(options.Text("target")).filename()));
  if (id.empty()) Fail(Code::kInvalidArgument, "the mount of a secret needs an id");
  if (egress.policy().empty() && std::ranges::count(egress.allow(), id, &EgressRule::secret) == 0) {
    if (!options.IsOn("required")) return;
    Fail(Code::kInvalidArgument, "it needs the secret {}; give --secret", Quote(id));
  }
  const std::string stand_in = "the-gateway-adds-" + id;
  if (options.Has("env")) step.variables[options.Text("env")] = stand_in;
  if (options.Has("env") && !options.Has("target")) return;
  const std::string target = TargetOf(step, options.Text("target", "/run/secrets/" + id));
  // Elsewhere it is some program's configuration, in which a comment does no harm.
  const char* const mark = target.starts_with("/run/secrets/") ? "" : "#";
  options.ApplyTo(step.mounts.emplace_back(FileMount(target, mark + stand_in, 0400)).files->given);
}

}  // namespace

std::optional<std::string> OptionOfMount(const Instruction::Flag& flag, const std::string& option) {
  if (flag.name() != "mount") return std::nullopt;
  std::string value = flag.value();
  std::erase_if(value, [](char c) { return c == '"' || c == '\''; });
  const Options options(value);
  return options.Has(option) ? std::optional(options.Text(option)) : std::nullopt;
}

void AddMount(Step& step, std::string_view value, const Stage* from, const Egress& egress) {
  const Options options(value);
  const std::string type = options.Text("type", "bind");
  if (type == "secret") return AddSecret(step, options, egress);
  if (type == "ssh") {
    if (options.IsOn("required"))
      Fail(Code::kInvalidArgument, "a build has no SSH agent; use HTTPS, and --secret");
    return;
  }
  if (type != "bind" && type != "cache" && type != "tmpfs")
    Fail(Code::kInvalidArgument, "there is no type of mount {}", Quote(type));
  if (options.Text("target").empty()) Fail(Code::kInvalidArgument, "--mount needs a target");

  Mount& mount = step.mounts.emplace_back();
  mount.place.set_target(TargetOf(step, options.Text("target")));
  mount.place.set_read_only(options.Has("readwrite")  ? !options.IsOn("readwrite")
                            : options.Has("readonly") ? options.IsOn("readonly")
                                                      : type == "bind");
  if (type == "tmpfs") return mount.place.set_size(options.Text("size"));
  if (type == "bind" || from) {
    mount.files = {.kind = from ? Files::Kind::kStage : Files::Kind::kContext, .stage = from};
    mount.files->sources.add_patterns(options.Text("source", "."));
  } else {
    mount.files = {.kind = Files::Kind::kGiven};
    mount.files->given.set_name(".");
    mount.files->given.set_mode(S_IFDIR | 0755);
    options.ApplyTo(mount.files->given);
  }
  if (type != "cache") return;
  mount.place.set_kept(true);
  mount.cache = Format("{} {}", options.Text("id", mount.place.target()), mount.files->given.uid());
}

Mount FileMount(const std::string& target, std::string contents, mode_t mode) {
  Mount mount{.files = Files{.kind = Files::Kind::kGiven}};
  mount.place.set_target(target);
  mount.place.set_read_only(true);
  guest::Entry& file = mount.files->given;
  file.set_name("file");
  file.set_alone(true);
  file.set_mode(S_IFREG | mode);
  file.set_data(std::move(contents));
  return mount;
}

}  // namespace bulkhead::recipe
