// The parts of a process, each with a way to note it down and a way to bring it back.
//
// All but NoteInheritance run in a signal handler while the other threads stand still, perhaps in
// malloc, so they allocate nothing. Their notes are static, and reach a copy with its memory.
// Whatever they do not know how to bring back, they refuse.
#pragma once

#include <sys/types.h>

#include <optional>

namespace bulkhead::imprint {

// descriptors.cc
void NoteInheritance();
std::optional<int> InheritedAs(dev_t device, ino_t inode);
void NoteDescriptors();
void ReopenDescriptors();

// threads.cc
void GatherThreads();
// What every thread but the main one does when it is gathered. It returns only in a copy.
void StandStill();
void RestartThreads();

// memory.cc
void NoteLandmarks();
void WriteMemory(void (*carry_on)());
void RestoreLandmarks();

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
