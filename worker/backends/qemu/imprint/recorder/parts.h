// The parts of a process, each with a way to note it down and a way to bring it back.
//
// All but NoteInheritance run in a signal handler while the other threads stand still, perhaps in
// malloc, so they allocate nothing. Their notes are static, and reach a copy with its memory.
// Whatever they do not know how to bring back, they refuse.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>

#include "worker/backends/qemu/imprint/layout.h"

namespace bulkhead::imprint {

// descriptors.cc
void NoteInheritance();
std::optional<int> InheritedAs(dev_t device, ino_t inode);
// Whether this is a copy, and that is the imprint which it was revived from.
bool IsFirstImprint(dev_t device, ino_t inode);
void NoteDescriptors(int output);
void ReopenDescriptors();

// threads.cc
void GatherThreads();
// What every thread but the main one does when it is gathered.
void StandStill();
void ReleaseThreads();  // In the process that was recorded,
void RestartThreads();  // and in a copy of it.

// memory.cc
void NoteLandmarks();
// To kImprintFd all of it, and to any other file what has changed since the first imprint.
void WriteMemory(int output, void (*carry_on)());
void RestoreLandmarks();

// base.cc
// The changes in kKeptFd, if there are any. They are mapped for as long as this lasts.
class Base {
 public:
  struct Match {
    uint64_t size = 0;
    uint64_t offset = 0;
  };

  Base();
  Base(const Base&) = delete;
  ~Base();

  uint64_t size() const { return size_; }
  // As many pages from `start` on as it has unchanged. The addresses must rise from call to call.
  Match Find(uint64_t start, uint64_t end);

 private:
  const char* bytes_ = nullptr;
  uint64_t size_ = 0;
  std::span<const Region> regions_;
};

// proc.cc
// A file of /proc. It is good until the next call.
const char* ReadProc(const char* path);
// The numbers that name the entries of a folder of /proc.
class Numbers {
 public:
  explicit Numbers(const char* folder);
  Numbers(const Numbers&) = delete;
  ~Numbers();

  std::optional<int> Next();
  int fd() const { return fd_; }

 private:
  int fd_;
  alignas(8) char entries_[2048];  // NOLINT(modernize-avoid-c-arrays): the kernel's records.
  ssize_t size_ = 0;
  ssize_t next_ = 0;
};

}  // namespace bulkhead::imprint
