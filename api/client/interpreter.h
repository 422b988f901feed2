// What a caller can do with a sandbox's code interpreter, in no protocol's terms.
#pragma once

#include "api/client/agent_call.h"
#include "api/client/system.h"
#include "schemas/interpreter.pb.h"

namespace bulkhead {

// The formats that Python contexts add to Jupyter's. Both are JSON.
constexpr std::string_view kTableFormat = "application/vnd.bulkhead.table+json";
constexpr std::string_view kChartFormat = "application/vnd.bulkhead.chart+json";

// A cell that the sandbox has accepted. Destroying this before the cell's end interrupts it.
class RunningCell {
 public:
  using Listener = std::function<Task<>(CellEvent)>;

  RunningCell(AgentCall agent, Duration timeout, const MemoryAccount& account)
      : agent_(std::move(agent)),
        timeout_(timeout),
        report_memory_(account),
        result_memory_(account) {}

  // To its end. What goes wrong in the cell is an event; what goes wrong with the sandbox, thrown.
  Task<> Follow(const Listener& listen);
  // The same, gathered up to a limit.
  Task<CellResult> Collect();

 private:
  Task<bool> FollowUntil(Time deadline, const Listener& listen);
  Task<> Relay(const guest::Event& event, const Listener& listen);

  AgentCall agent_;
  Duration timeout_;
  AnswerMemory report_memory_;
  AnswerMemory result_memory_;
  bool started_ = false;
  // What has come of a character, and of a report.
  std::string held_out_;
  std::string held_err_;
  std::string held_report_;
};

class Interpreter {
 public:
  Interpreter(System& system, SandboxKey key, MemoryAccount account)
      : system_(system), key_(std::move(key)), account_(std::move(account)) {}

  Task<std::shared_ptr<RunningCell>> Start(const Cell& cell);

  Task<ContextList> List();
  Task<Context> Create(const ContextSpec& spec);
  Task<Context> Restart(std::string_view id);
  Task<Context> Interrupt(std::string_view id);
  Task<Context> Remove(std::string_view id);

 private:
  Task<AgentCall> Ask(guest::ContextRequest request);
  Task<Context> Change(guest::ContextRequest::Kind kind, std::string_view id);

  System& system_;
  SandboxKey key_;
  MemoryAccount account_;
};

}  // namespace bulkhead
