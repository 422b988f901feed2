#include "templates/sandbox_template.h"

#include "base/text/text.h"
#include "templates/built_in.h"

namespace bulkhead {

std::string PinnedTemplateOf(const Sandbox& sandbox) {
  return TemplateReference{TemplateName(sandbox.template_()), "", sandbox.template_version()}
      .Pinned();
}

void TakeTemplate(const PinnedTemplate& pinned, const Config::Worker& defaults, Sandbox& sandbox) {
  const TemplateSettings settings = WithDefaultSizes(pinned.definition.settings(), defaults);
  sandbox.set_template_(pinned.reference.name.str());
  sandbox.set_template_version(pinned.reference.version);
  sandbox.set_vcpus(settings.vcpus());
  sandbox.set_memory_mib(settings.memory_mib());
  sandbox.set_disk_mib(settings.disk_mib());
}

void TakeTemplateOf(const SnapshotNeeds& needs, Sandbox& sandbox) {
  const auto [name, version] = Cut(needs.template_(), '@');
  sandbox.set_template_(name.empty() ? "base" : std::string(name));
  sandbox.set_template_version(std::string(version));
  sandbox.set_vcpus(std::max(needs.vcpus(), 1U));
  sandbox.set_memory_mib(needs.memory_mib());
  sandbox.set_disk_mib(needs.disk_mib());
}

}  // namespace bulkhead
