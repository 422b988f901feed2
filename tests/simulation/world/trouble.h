#pragma once

#include <utility>

namespace bulkhead::simulation {

// A fault that lasts a while, such as a full disk. It knows whether anything ran into it.
class Trouble {
 public:
  void Begin() { active_ = true; }
  // Whether it was felt.
  bool End() {
    active_ = false;
    return std::exchange(felt_, false);
  }
  bool active() const { return active_; }

  // For whoever would suffer it.
  bool Strikes() {
    felt_ = felt_ || active_;
    return active_;
  }

 private:
  bool active_ = false;
  bool felt_ = false;
};

}  // namespace bulkhead::simulation
