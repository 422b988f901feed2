// A snapshot's memory as one file: its pages over its template's, fetched as they are first
// touched.
#pragma once

#include "snapshots/page_fetcher.h"
#include "snapshots/pages.h"
#include "worker/backends/jail/file_server.h"

namespace bulkhead {

class ServedMemory final : public ServedFile {
 public:
  ServedMemory(PageFile template_memory, PageFetcher::Source pages)
      : template_(std::move(template_memory)), pages_(std::move(pages)) {}

  uint64_t size() const override { return template_.size; }

  void Read(Extent extent, Pending request) override {
    const Extent whole = WholePagesOf(extent);
    pages_.Fetch(whole.offset, template_.Read(whole), [=](const std::string& bytes) {
      request->AnswerRead(
          std::string_view(bytes).substr(extent.offset - whole.offset, extent.length));
    });
  }

 private:
  const PageFile template_;
  const PageFetcher::Source pages_;
};

}  // namespace bulkhead
