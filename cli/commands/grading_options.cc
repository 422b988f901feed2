#include "cli/commands/grading_options.h"

#include <cmath>

#include "cli/arguments.h"
#include "cli/commands/json_lines.h"
#include "cli/commands/size_options.h"
#include "model/job_spec.h"

namespace bulkhead {

void GradingOptions::AddTo(const Subcommand& to) {
  Subcommand command = to.Under("Grading");
  command
      .Option("--cases", cases, "FILE",
              R"(Run once for each line, which is like {"stdin": "1 2", "expectedStdout": "3"})")
      .Names(Referent::kFile);
  command.Flag("--exact", exact, "White space at the ends of lines counts too");
  command.Option("--tolerance", tolerance, "X", "Numbers may differ by so much, such as 1e-6");
  command.Flag("--stop-at-first-failure", stop_at_first_failure, "Run no case after that");
  command.Option("--compile-timeout", compile_timeout, "SECONDS", "For the compiler (default 60)");
  command.Option("--memory-limit", memory_limit, "SIZE", "For the program, in MiB or as 1G");
}

void GradingOptions::ApplyTo(JobSpec& spec) const {
  if (cases) {
    ForEachJsonLine(
        ReadTextInput(*cases, kMaxRequestBytes), *cases, "cases",
        [&](std::string_view line, size_t) { *spec.add_cases() = FromJson<Case>(line); });
  }
  if (exact && tolerance) Fail(Code::kInvalidArgument, "give --exact or --tolerance, but not both");
  if (tolerance && !(*tolerance > 0 && std::isfinite(*tolerance)))
    Fail(Code::kInvalidArgument, "--tolerance takes a number above 0");
  if (exact) spec.mutable_compare()->set_mode(Comparison::EXACT);
  if (tolerance) spec.mutable_compare()->set_tolerance(*tolerance);
  spec.set_stop_at_first_failure(stop_at_first_failure);
  if (compile_timeout)
    spec.set_compile_timeout_ms(ToMilliseconds("--compile-timeout", *compile_timeout));
  if (memory_limit) spec.set_memory_limit_mib(ToMebibytes("--memory-limit", *memory_limit));
}

}  // namespace bulkhead
