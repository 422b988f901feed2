// The code interpreter's contexts. Each runs one cell at a time, in a kernel that starts when it is
// first needed, and again if it has ended. Nothing else ends a kernel, so no state is lost unasked.
#pragma once

#include <list>

#include "guest/interpreter/language_kernel.h"

namespace bulkhead::guest {

class Contexts {
 public:
  Contexts();

  // Starts a Python kernel before a template's snapshot, for the first context that it suits.
  Task<> WarmUp(const Warm& warm);
  Task<> Serve(const ContextRequest& request, MessageStream& host);

 private:
  struct Entry {
    Context Describe() const;

    Context context;
    Semaphore turn{1};
    std::shared_ptr<LanguageKernel> kernel;
    bool busy = false;
    bool removed = false;
  };

  std::shared_ptr<Entry> Find(const Context& wanted) const;
  Task<std::shared_ptr<Entry>> Create(const ContextRequest& request);
  void Remove(const std::shared_ptr<Entry>& entry);
  Task<> Execute(Entry& entry, const ContextRequest& cell, MessageStream& host);
  // Ends when the context has a kernel that is ready for a cell.
  Task<Semaphore::Permit> TakeTurn(Entry& entry, const ContextRequest& request);
  std::shared_ptr<LanguageKernel> StartKernel(const Context& context, Environment variables);

  std::list<std::shared_ptr<Entry>> entries_;
  std::shared_ptr<LanguageKernel> warm_;
};

}  // namespace bulkhead::guest
