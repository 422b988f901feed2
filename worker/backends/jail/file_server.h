// Files that this process makes up as a VMM reads and writes them, by FUSE.
//
// Each jail sees one folder of them. Some answers need the loop, so the loop's thread must never
// open such a file, or touch another process's mapping of one.
#pragma once

#include <map>
#include <memory>
#include <thread>

#include "base/error.h"
#include "base/io/files.h"
#include "base/io/process.h"

struct fuse_req;
struct fuse_session;

namespace bulkhead {

// Its calls come from the server's threads, which may also be the ones to destroy it.
class ServedFile {
 public:
  // Any thread may answer, once. A request that is dropped fails with EIO.
  class Request {
   public:
    Request(std::shared_ptr<fuse_session> session, fuse_req* request)
        : session_(std::move(session)), request_(request) {}
    Request(const Request&) = delete;
    ~Request() { Refuse(EIO); }

    void AnswerRead(std::string_view bytes);
    void AnswerWrite(size_t count);
    void Refuse(int error);
    void Refuse(const Error& error) { Refuse(error.code() == Code::kExhausted ? ENOSPC : EIO); }

   private:
    std::shared_ptr<fuse_session> session_;
    fuse_req* request_;
  };
  using Pending = std::shared_ptr<Request>;

  virtual ~ServedFile() = default;

  virtual uint64_t size() const = 0;
  // The kernel caches what is read of one that is not, once for all who map it.
  virtual bool writable() const { return false; }
  // Both are within the size, and may throw.
  virtual void Read(Extent extent, Pending request) = 0;
  virtual void Write(uint64_t /*offset*/, std::string_view /*bytes*/, Pending request) {
    request->Refuse(EROFS);
  }
};

class FileServer {
 public:
  class Tree;

  // Empty at first. Its files go when it does.
  class Folder {
   public:
    Folder(std::shared_ptr<Tree> tree, const Path& mount);
    Folder(const Folder&) = delete;
    ~Folder();

    const Path& path() const { return path_; }
    void Add(const std::string& name, std::shared_ptr<ServedFile> file);

   private:
    std::shared_ptr<Tree> tree_;
    uint64_t inode_;
    Path path_;
  };

  // Throws, saying what to do, if this host has no FUSE for us.
  FileServer();
  ~FileServer();

  std::unique_ptr<Folder> NewFolder() const { return std::make_unique<Folder>(tree_, mount_); }

 private:
  void Serve() const;

  std::shared_ptr<Tree> tree_;
  Path mount_;
  Fd to_unmounter_;
  Fd stop_;
  std::vector<std::jthread> threads_;
};

}  // namespace bulkhead
