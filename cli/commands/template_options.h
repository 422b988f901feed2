// The options of `template build`, and the spec and upload that they come to.
#pragma once

#include "cli/api_client.h"
#include "cli/commands/egress_options.h"
#include "cli/commands/size_options.h"
#include "schemas/template.pb.h"

namespace bulkhead {

struct TemplateOptions {
  void AddTo(Subcommand& command);
  // Uploads the folder, if the recipe reads from it.
  Task<TemplateBuildSpec> ToSpec(const std::string& name, ApiClient& api) const;

  std::string folder;
  std::string dockerfile;
  std::string from;
  std::string snapshot;
  std::string target;
  std::vector<std::string> apt;
  std::vector<std::string> pip;
  std::vector<std::string> npm;
  std::vector<std::string> build_args;
  std::vector<std::string> tags;
  bool no_cache = false;

  SizeOptions size;
  std::vector<std::string> preload;
  std::string rehearsal;
  bool entrypoint = false;
  bool no_entrypoint = false;
  std::string start;
  std::string ready;
  std::optional<double> ready_timeout;

  EgressOptions egress;
  bool offline = false;
};

}  // namespace bulkhead
