// Where a job's code is saved.
#pragma once

#include <string>
#include <string_view>

#include "base/io/fd.h"

namespace bulkhead::guest {

constexpr std::string_view kPythonScript = "main.py";

// `wanted`, unless the working folder has a file of that name, which the code may import or run.
std::string FreeScriptName(std::string_view wanted);

// An empty script for Python that is made ahead, because making a file is a fifth of a short job.
// It is removed unless it is taken.
class BlankScript {
 public:
  BlankScript();
  BlankScript(const BlankScript&) = delete;
  ~BlankScript();

  const std::string& name() const { return name_; }
  // Nothing if the user may not write to the working folder.
  Fd Take() { return std::move(file_); }

 private:
  const std::string name_ = FreeScriptName(kPythonScript);
  Fd file_;
};

}  // namespace bulkhead::guest
