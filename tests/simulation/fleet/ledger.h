// What the VMs really did, whatever Bulkhead believes. It fails the test at the moment that a rule
// is broken.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "schemas/admin.pb.h"
#include "schemas/config.pb.h"

namespace bulkhead::simulation {

class Ledger {
 public:
  struct Vm {
    // A sandbox's VM is known by the first program that runs in it. A job's is in use until its
    // program ends, and may be disposed of at leisure.
    bool in_use() const { return !sandbox.empty() || !programs.empty(); }
    bool can_have_effects() const { return running && (networked || !sandbox.empty()); }

    std::string host;
    Size size;
    std::function<void()> crash;
    bool running = false;
    bool networked = false;
    std::string sandbox;
    std::multiset<std::string> programs;  // The names of those that run.
  };

  void AddWorker(const Config::Worker& worker) { workers_[worker.name()] = worker; }
  void Add(Vm& vm) { vms_.push_back(&vm); }
  void Remove(Vm& vm) { vms_.remove(&vm); }
  // After any change to the VM.
  void Check(const Vm& vm) const;

  // A program that is not declared may start once.
  void Allow(const std::string& program, uint32_t starts) { allowed_[program] = starts; }
  void NoteStart(Vm& vm, const std::string& program);
  uint32_t starts(const std::string& program) const;

  const std::list<Vm*>& vms() const { return vms_; }
  // The VMs of this sandbox, or in which this program runs.
  std::vector<Vm*> VmsOf(const std::string& name) const;

 private:
  void CheckThatItIsAlone(const Vm& vm) const;
  void CheckRoom(const Config::Worker& worker) const;

  std::map<std::string, Config::Worker> workers_;
  std::list<Vm*> vms_;
  std::map<std::string, uint32_t> allowed_;
  std::map<std::string, uint32_t> starts_;
};

}  // namespace bulkhead::simulation
