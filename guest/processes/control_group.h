// Keeps track of all that a program starts, however its children detach themselves.
#pragma once

#include "base/io/files.h"

namespace bulkhead::guest {

class ControlGroup {
 public:
  ControlGroup();
  ControlGroup(const ControlGroup&) = delete;
  ~ControlGroup();

  // For Command::control_group.
  int members() const { return members_.get(); }
  void Signal(int signal) const;

 private:
  Path path_;
  Fd members_;
};

}  // namespace bulkhead::guest
