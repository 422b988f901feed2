#include "store/blobs/s3/blob_store.h"

#include <fcntl.h>

#include "base/async/combinators.h"
#include "base/async/lanes.h"
#include "base/async/offload.h"
#include "base/bytes.h"
#include "base/text/text.h"
#include "store/blobs/packed_file.h"
#include "store/blobs/s3/client.h"
#include "store/blobs/s3/service.h"
#include "store/blobs/s3/xml.h"

namespace bulkhead::s3 {
namespace {

// Of uploads and downloads. S3 takes 10,000 parts, of at least 5 MiB.
constexpr size_t kPartBytes = 8_MiB;

struct Part {
  std::string bytes;
  std::string version;  // The object's ETag, unless the part begins past its end.
};

// An object's time can be changed only by copying all of it. So "a/b" counts as new from when an
// empty "a/.b" was last written.
std::string RenewalOf(std::string object) { return object.insert(object.rfind('/') + 1, "."); }

std::string ObjectPrefix(std::string_view configured) {
  std::string prefix;
  for (const std::string_view name : Split(configured, '/')) {
    if (!name.empty()) prefix += Format("{}/", name);
  }
  return prefix;
}

class S3BlobStore final : public BlobStore {
 public:
  S3BlobStore(const Config::S3& config, Environment environment)
      : client_(config, std::move(environment)), prefix_(ObjectPrefix(config.prefix())) {}

  Task<> Put(std::string key, std::string bytes) override {
    co_await client_.Call({.method = "PUT", .key = ObjectOf(key), .body = std::move(bytes)});
  }

  Task<> PutPieces(std::string key, Pieces pieces) override {
    const ByteSource source = pieces.open();
    co_await PutParts(key, [&] { return ReadAtLeast(source, kPartBytes); });
  }

  Task<std::string> Get(std::string key) override {
    for (std::string whole;;) {
      const Part part = co_await GetPart(key, whole.size(), kPartBytes);
      whole += part.bytes;
      if (part.bytes.size() < kPartBytes) co_return whole;
    }
  }

  Task<std::string> GetRange(std::string key, uint64_t offset, size_t length) override {
    Part part = co_await GetPart(key, offset, std::max<size_t>(length, 1));  // No range is empty.
    if (length == 0) part.bytes.clear();
    co_return std::move(part.bytes);
  }

  Task<> PutFile(std::string key, SharedFd file) override {
    if (co_await Renew(key)) co_return;
    const auto packer = co_await Offload([file] { return std::make_shared<FilePacker>(file); });
    co_await PutParts(key, [packer] {
      return Offload(Lane::kComputing, [packer] { return packer->Next(kPartBytes); });
    });
  }

  Task<> GetFile(std::string key, Path file) override {
    const TemporaryFolder draft(file.parent_path(), ".draft-");
    // Two hosts that stored the same file at once may have packed it differently.
    while (!co_await Download(key, draft / "file")) RemoveTree(draft / "file");
    Checked(rename((draft / "file").c_str(), file.c_str()), "rename a file");
  }

  Task<> Remove(std::string key) override {
    for (const std::string& object : {RenewalOf(ObjectOf(key)), ObjectOf(key)}) {
      const auto error = co_await Failure(client_.Call({"DELETE", object}));
      if (error && error->code() != Code::kNotFound) throw Error(*error);
    }
  }

  Task<bool> Renew(std::string key) override {
    if (!co_await Has(key)) co_return false;
    co_await client_.Call({.method = "PUT", .key = RenewalOf(ObjectOf(key))});
    co_return true;
  }

  // S3 lists in order, and so a renewal before its object, unless that begins with a dash.
  Task<> Walk(std::string folder, Visitor visit) override {
    const std::string prefix = ObjectOf(folder) + '/';
    std::map<std::string, WallTime> renewals;
    for (Query query = {{"list-type", "2"}, {"prefix", prefix}};;) {
      const Xml page = co_await ListPage(query);
      std::vector<Entry> entries;
      for (const Xml& item : page.children) {
        const std::string& object = item["Key"].text;
        if (item.name != "Contents" || !object.starts_with(prefix) || object.ends_with('/'))
          continue;
        const Entry entry{object.substr(prefix_.size()), ParseTime(item["LastModified"].text),
                          ParseNumber<uint64_t>(item["Size"].text).value_or(0)};
        entry.key.find("/.") == std::string::npos ? entries.push_back(entry)
                                                  : void(renewals[entry.key] = entry.stored_at);
      }
      for (Entry& entry : entries) {
        if (const auto renewal = renewals.extract(RenewalOf(entry.key)))
          entry.stored_at = std::max(entry.stored_at, renewal.mapped());
      }
      co_await visit(std::move(entries));
      if (page["IsTruncated"].text != "true") co_return;
      const std::string& next = page["NextContinuationToken"].text;
      if (next.empty() || std::exchange(query["continuation-token"], next) == next)
        Fail(Code::kUnavailable, "S3's listing does not go on");
    }
  }

 private:
  std::string ObjectOf(const std::string& key) const {
    CheckBlobKey(key);
    return prefix_ + key;
  }

  Task<Part> GetPart(const std::string& key, uint64_t offset, size_t length) {
    auto [head, body] = co_await client_.Call(
        {.method = "GET", .key = ObjectOf(key), .range = Extent{offset, length}});
    if (head.status == 416) co_return Part();
    const bool whole = head.status == 200;  // A server is free to ignore the range.
    if (whole) body = body.substr(std::min<uint64_t>(offset, body.size()), length);
    co_return Part{std::move(body), std::string(head.headers.Get("ETag").value_or(""))};
  }

  // Not by HEAD, whose 404 does not say who sent it or what is missing.
  Task<bool> Has(const std::string& key) {
    const auto error = co_await Failure(GetPart(key, 0, 1));
    if (error && error->code() != Code::kNotFound) throw Error(*error);
    co_return !error;
  }

  // Each part but the last has at least kPartBytes.
  Task<> PutParts(const std::string& key, const ByteSource& next_part) {
    std::string first = co_await next_part();
    if (first.size() < kPartBytes) co_return co_await Put(key, std::move(first));

    const std::string object = ObjectOf(key);
    const auto begun = co_await client_.Call({"POST", object, {{"uploads", ""}}});
    const Query upload = {{"uploadId", Xml::Parse(begun.body)["UploadId"].text}};
    if (const auto error = co_await Failure(Upload(object, upload, std::move(first), next_part))) {
      co_await Within(2s, Failure(client_.Call({"DELETE", object, upload})));
      throw Error(*error);
    }
  }

  Task<> Upload(const std::string& object, const Query& upload, std::string part,
                const ByteSource& next_part) {
    std::string parts;
    for (int number = 1; !part.empty(); ++number) {
      Query query = upload;
      query["partNumber"] = std::to_string(number);
      const auto reply = co_await client_.Call(
          {.method = "PUT", .key = object, .query = query, .body = std::move(part)});
      parts += Format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number,
                      reply.head.headers.Get("ETag").value_or(""));
      part = co_await next_part();
    }
    co_await client_.Call(
        {.method = "POST",
         .key = object,
         .query = upload,
         .body = Format("<CompleteMultipartUpload>{}</CompleteMultipartUpload>", parts)});
  }

  // False if the object was replaced meanwhile.
  Task<bool> Download(const std::string& key, const Path& file) {
    const auto unpacker = std::make_shared<FileUnpacker>(OpenFile(file, O_WRONLY | O_CREAT));
    std::string version;
    for (uint64_t offset = 0, size = kPartBytes; size == kPartBytes; offset += size) {
      Part part = co_await GetPart(key, offset, kPartBytes);
      size = part.bytes.size();
      if (offset == 0) version = part.version;
      if (size > 0 && part.version != version) co_return false;
      co_await Offload([unpacker, bytes = std::move(part.bytes)] { unpacker->Add(bytes); });
    }
    co_await Offload([unpacker] { unpacker->Finish(); });
    co_return true;
  }

  Task<Xml> ListPage(const Query& query) {
    std::string body = (co_await client_.Call({.method = "GET", .query = query})).body;
    const size_t size = body.size();
    Xml page = co_await OffloadIfLarge(size, [body = std::move(body)] { return Xml::Parse(body); });
    // To take it for an empty list would be to say that every blob is lost.
    if (page.name != "ListBucketResult") Fail(Code::kUnavailable, "S3's listing is malformed");
    co_return page;
  }

  Client client_;
  const std::string prefix_;
};

}  // namespace

std::unique_ptr<BlobStore> OpenBlobStore(const Config::S3& config, Environment environment) {
  return std::make_unique<S3BlobStore>(config, std::move(environment));
}

}  // namespace bulkhead::s3
