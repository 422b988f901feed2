// What a build tells whoever follows it. It is bounded, since most of it is a guest's output.
#pragma once

#include "templates/builds.h"

namespace bulkhead {

class BuildLog {
 public:
  BuildLog(Builds& builds, BuildKey key) : builds_(builds), key_(std::move(key)) {}

  Task<> BeginStep(uint32_t step, uint32_t steps, const std::string& instruction, bool cached);
  void Say(std::string_view line);
  void Output(std::string_view bytes);
  // The end of what the present step has put out.
  std::string Tail() const;

  Task<> Flush();
  Task<> KeepFlushing();

 private:
  BuildNews& Add(std::string_view text);

  Builds& builds_;
  const BuildKey key_;
  std::deque<BuildNews> unsent_;
  std::string partial_character_;
  std::string tail_;
  size_t output_bytes_ = 0;
  Semaphore flushing_{1};
};

}  // namespace bulkhead
