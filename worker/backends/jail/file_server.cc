#include "worker/backends/jail/file_server.h"

#define FUSE_USE_VERSION 35

#include <fcntl.h>
#include <fuse3/fuse_lowlevel.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <mutex>

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/defer.h"
#include "base/error.h"
#include "base/io/fd_stream.h"
#include "base/text/text.h"

namespace bulkhead {

// Which inode is what. A file that is in several folders has one inode, and so one page cache.
class FileServer::Tree {
 public:
  fuse_ino_t AddFolder() {
    const std::scoped_lock lock(mutex_);
    folders_[++last_inode_];
    return last_inode_;
  }

  void AddFile(fuse_ino_t folder, const std::string& name, std::shared_ptr<ServedFile> file) {
    const std::scoped_lock lock(mutex_);
    fuse_ino_t& inode = inodes_[file.get()];
    if (inode == 0) inode = ++last_inode_;
    files_[inode].file = std::move(file);
    ++files_[inode].links;
    folders_.at(folder)[name] = inode;
  }

  void RemoveFolder(fuse_ino_t folder) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, inode] : folders_.at(folder)) {
      if (--files_.at(inode).links > 0) continue;
      inodes_.erase(files_.at(inode).file.get());
      files_.erase(inode);
    }
    folders_.erase(folder);
  }

  // 0 if there is none. A folder's name is its inode.
  fuse_ino_t LookUp(fuse_ino_t parent, const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (parent == FUSE_ROOT_ID) return ParseNumber<fuse_ino_t>(name).value_or(0);
    const auto folder = folders_.find(parent);
    return folder != folders_.end() && folder->second.contains(name) ? folder->second.at(name) : 0;
  }

  std::shared_ptr<ServedFile> FileAt(fuse_ino_t inode) {
    const std::scoped_lock lock(mutex_);
    const auto found = files_.find(inode);
    return found == files_.end() ? nullptr : found->second.file;
  }

  std::optional<struct stat> StatusOf(fuse_ino_t inode) {
    struct stat status{.st_ino = inode,
                       .st_nlink = 1,
                       .st_mode = S_IFDIR | 0555,
                       .st_uid = geteuid(),
                       .st_gid = getegid()};
    if (const std::shared_ptr<ServedFile> file = FileAt(inode)) {
      status.st_mode = S_IFREG | (file->writable() ? 0666 : 0444);
      status.st_size = static_cast<off_t>(file->size());
      return status;
    }
    const std::scoped_lock lock(mutex_);
    return inode == FUSE_ROOT_ID || folders_.contains(inode) ? std::optional(status) : std::nullopt;
  }

  std::shared_ptr<fuse_session> session;

 private:
  struct Linked {
    std::shared_ptr<ServedFile> file;
    int links = 0;
  };

  std::mutex mutex_;
  fuse_ino_t last_inode_ = FUSE_ROOT_ID;
  std::map<fuse_ino_t, std::map<std::string, fuse_ino_t>> folders_;
  std::map<fuse_ino_t, Linked> files_;
  std::map<const ServedFile*, fuse_ino_t> inodes_;
};

namespace {

FileServer::Tree& TreeOf(fuse_req_t request) {
  return *static_cast<FileServer::Tree*>(fuse_req_userdata(request));
}

void Negotiate(void* /*tree*/, fuse_conn_info* connection) {
  connection->want &= FUSE_CAP_ASYNC_READ;
  // What a fault fetches. Guests touch their memory here and there.
  connection->max_readahead = 64_KiB;
  connection->max_background = 256;
  connection->congestion_threshold = 256;
}

// No name is cached, so the kernel frees a file's pages as soon as nobody has it open.
void LookUpName(fuse_req_t request, fuse_ino_t parent, const char* name) {
  const auto status = TreeOf(request).StatusOf(TreeOf(request).LookUp(parent, name));
  if (!status) return void(fuse_reply_err(request, ENOENT));
  const fuse_entry_param entry{.ino = status->st_ino, .attr = *status};
  fuse_reply_entry(request, &entry);
}

void GetAttributes(fuse_req_t request, fuse_ino_t inode, fuse_file_info* /*file*/) {
  const auto status = TreeOf(request).StatusOf(inode);
  status ? fuse_reply_attr(request, &*status, 0) : fuse_reply_err(request, ENOENT);
}

// QEMU sets the size of a disk that it is told has grown.
void SetAttributes(fuse_req_t request, fuse_ino_t inode, struct stat* wanted, int which,
                   fuse_file_info* /*file*/) {
  const auto status = TreeOf(request).StatusOf(inode);
  const bool same = status && (which & FUSE_SET_ATTR_SIZE) && wanted->st_size == status->st_size;
  same ? fuse_reply_attr(request, &*status, 0) : fuse_reply_err(request, EPERM);
}

void OpenServed(fuse_req_t request, fuse_ino_t inode, fuse_file_info* opened) {
  const std::shared_ptr<ServedFile> file = TreeOf(request).FileAt(inode);
  if (!file) return void(fuse_reply_err(request, ENOENT));
  // Or a shared mapping could change the pages that other VMs have too.
  if (!file->writable() && (opened->flags & O_ACCMODE) != O_RDONLY)
    return void(fuse_reply_err(request, EROFS));
  opened->direct_io = file->writable();
  opened->keep_cache = !file->writable();
  fuse_reply_open(request, opened);
}

// `serve` gets the file, the part of the extent that is within it, and the request.
template <class Function>
void Transfer(fuse_req_t request, fuse_ino_t inode, Extent extent, Function serve) {
  const std::shared_ptr<ServedFile> file = TreeOf(request).FileAt(inode);
  const auto pending = std::make_shared<ServedFile::Request>(TreeOf(request).session, request);
  if (!file) return;
  const uint64_t size = file->size();
  extent.offset = std::min(extent.offset, size);
  extent.length = std::min(extent.length, size - extent.offset);
  try {
    serve(*file, extent, pending);
  } catch (const Error& error) {
    pending->Refuse(error);
  }
}

void ReadServed(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                fuse_file_info* /*file*/) {
  Transfer(request, inode, {static_cast<uint64_t>(offset), size},
           [](ServedFile& file, Extent extent, const auto& pending) {
             extent.length == 0 ? pending->AnswerRead({}) : file.Read(extent, pending);
           });
}

void WriteServed(fuse_req_t request, fuse_ino_t inode, const char* bytes, size_t size, off_t offset,
                 fuse_file_info* /*file*/) {
  Transfer(request, inode, {static_cast<uint64_t>(offset), size},
           [&](ServedFile& file, Extent extent, const auto& pending) {
             extent.length < size ? pending->Refuse(EFBIG)
                                  : file.Write(extent.offset, {bytes, size}, pending);
           });
}

// Whoever needs a file knows its name, and whoever walks the temporary folder has no use for it.
void ListNothing(fuse_req_t request, fuse_ino_t /*inode*/, size_t /*size*/, off_t /*offset*/,
                 fuse_file_info* /*folder*/) {
  fuse_reply_buf(request, nullptr, 0);
}

constexpr fuse_lowlevel_ops kOperations{.init = Negotiate,
                                        .lookup = LookUpName,
                                        .getattr = GetAttributes,
                                        .setattr = SetAttributes,
                                        .open = OpenServed,
                                        .read = ReadServed,
                                        .write = WriteServed,
                                        .readdir = ListNothing};

}  // namespace

void ServedFile::Request::AnswerRead(std::string_view bytes) {
  if (request_) fuse_reply_buf(std::exchange(request_, nullptr), bytes.data(), bytes.size());
}

void ServedFile::Request::AnswerWrite(size_t count) {
  if (request_) fuse_reply_write(std::exchange(request_, nullptr), count);
}

void ServedFile::Request::Refuse(int error) {
  if (request_) fuse_reply_err(std::exchange(request_, nullptr), error);
}

FileServer::Folder::Folder(std::shared_ptr<Tree> tree, const Path& mount)
    : tree_(std::move(tree)), inode_(tree_->AddFolder()), path_(mount / std::to_string(inode_)) {}

FileServer::Folder::~Folder() {
  tree_->RemoveFolder(inode_);
}  // NOLINT(bugprone-exception-escape): it is there.

void FileServer::Folder::Add(const std::string& name, std::shared_ptr<ServedFile> file) {
  tree_->AddFile(inode_, name, std::move(file));
}

// It is not in the data folder, which people copy and remove. Only its parent keeps other users
// out.
FileServer::FileServer()
    : tree_(std::make_shared<Tree>()),
      mount_(std::filesystem::temp_directory_path() / ("bulkhead-served-" + RandomHex(6)) /
             "files"),
      stop_(Checked(eventfd(0, EFD_CLOEXEC), "make an event")) {
  constexpr int kThreads = 4;
  if (access("/dev/fuse", R_OK | W_OK) != 0)
    Fail(Code::kNotFound, "the worker cannot open /dev/fuse");
  if (geteuid() != 0 && !FindProgram("fusermount3"))
    Fail(Code::kNotFound, "the package fuse3 is not installed");

  Checked(mkdir(mount_.parent_path().c_str(), 0700), "make a folder to mount on");
  MakeFolder(mount_);
  Pipe pipe;  // It closes when we end, in whatever way.
  Process(
      Command{.argv = {"/bin/sh", "-c",
                       R"(read -r _; umount -l "$1" || fusermount3 -uz "$1"; rmdir "$1" "${1%/*}")",
                       "bulkhead-unmounter", mount_},
              .environment = {{"PATH", "/usr/bin:/bin"}},
              .fds = {{0, pipe.reader.get()}},
              .outlives_us = true})
      .Detach();
  to_unmounter_ = std::move(pipe.writer);

  std::string program = "bulkhead";
  std::string options = geteuid() == 0 ? "-oallow_other" : "-orw";  // Root's VMMs have other ids.
  std::array words = {program.data(), options.data()};
  fuse_args arguments{words.size(), words.data(), 0};
  fuse_session* const session =
      fuse_session_new(&arguments, &kOperations, sizeof kOperations, tree_.get());
  fuse_opt_free_args(&arguments);
  if (session) tree_->session.reset(session, fuse_session_destroy);
  if (!session || fuse_session_mount(session, mount_.c_str()) != 0)
    Fail(Code::kPermissionDenied, "the worker may not mount a FUSE file system");
  Checked(fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK), "set up FUSE");
  while (threads_.size() < kThreads) threads_.emplace_back([this] { Serve(); });
}

FileServer::~FileServer() {
  eventfd_write(stop_.get(), 1);
  threads_.clear();
  fuse_session_unmount(tree_->session.get());
}

void FileServer::Serve() const {
  fuse_session* const session = tree_->session.get();
  const Fd poller(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{.events = EPOLLIN | EPOLLEXCLUSIVE, .data = {.fd = fuse_session_fd(session)}};
  epoll_ctl(poller.get(), EPOLL_CTL_ADD, event.data.fd, &event);
  event = {.events = EPOLLIN, .data = {.fd = stop_.get()}};
  epoll_ctl(poller.get(), EPOLL_CTL_ADD, event.data.fd, &event);

  fuse_buf buffer{};
  const Defer free_buffer(
      [&] { free(buffer.mem); });  // NOLINT(cppcoreguidelines-no-malloc): libfuse's.
  while (!fuse_session_exited(session)) {
    if (epoll_wait(poller.get(), &event, 1, -1) != 1) continue;
    if (event.data.fd == stop_.get()) return;
    if (fuse_session_receive_buf(session, &buffer) > 0) fuse_session_process_buf(session, &buffer);
  }
}

}  // namespace bulkhead
