// The parts of E2B's protocol that need no sandbox.
#include "api/e2b/multipart.h"
#include "api/e2b/network.h"
#include "api/e2b/rpc.h"
#include "store/records/api_keys.h"
#include "tests/support/async.h"
#include "tests/support/property.h"

namespace bulkhead::e2b {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;

Files ReadForm(std::string_view wire, size_t piece) {
  MultipartReader form(R"(multipart/form-data; charset=utf-8; boundary="b;1")",
                       [&]() -> Task<std::string> {
                         std::string bytes(wire.substr(0, piece));
                         wire.remove_prefix(bytes.size());
                         co_return bytes;
                       });
  Files files;
  while (const auto part = Await(form.NextPart())) {
    std::string& contents = files.emplace_back(part->filename, "").second;
    for (std::string bytes; !(bytes = Await(form.Read())).empty();) contents += bytes;
  }
  return files;
}

TEST(Multipart, ReadsTheSameHoweverTheFormIsCut) {
  const std::string wire =
      "preamble\r\n--b;1\r\nContent-Disposition: form-data; name=\"file\"; "
      "filename=\"a;%22é\\\\\"\r\n"
      "Content-Type: text/plain\r\n\r\none\r\n--b;\r\n\r\n--b;1\r\n"
      "content-disposition: form-data; filename=/tmp/empty; name=file\r\n\r\n\r\n--b;1--\r\n";
  for (size_t piece = 1; piece <= wire.size(); ++piece)
    EXPECT_EQ(ReadForm(wire, piece), (Files{{"a;\"é\\", "one\r\n--b;\r\n"}, {"/tmp/empty", ""}}));
  for (size_t size = 0; size + 2 < wire.size(); ++size)
    EXPECT_THAT(ErrorOf([&] { ReadForm(wire.substr(0, size), 7); }), HasSubstr("ends before"));
}

TEST(Multipart, RefusesEndlessHeaders) {
  EXPECT_THAT(ErrorOf([] { ReadForm("--b;1\r\n" + std::string(1_MiB, 'a'), 4_KiB); }),
              HasSubstr("over 16 KiB"));
}

TEST(Frames, RoundTripAByteAtATimeAndRefuseWhatIsTooLarge) {
  NewSnapshot message;
  message.set_name(std::string(300, 'n'));
  FrameDecoder frames;
  for (const char byte : Frame(message)) {
    EXPECT_EQ(frames.Next(), std::nullopt);
    frames.Feed({&byte, 1});
  }
  EXPECT_EQ(frames.Next(), ToJson(message));
  frames.Feed({"\0\xff\xff\xff\xff", 5});
  EXPECT_THAT(ErrorOf([&] { frames.Next(); }), StartsWith("TOO_LARGE"));
}

TEST(E2bKeys, SpellAnyKeyInHexadecimal) {
  CheckProperty([](const std::string& key) { RC_ASSERT(FromE2bKey(ToE2bKey(key)) == key); });
  EXPECT_THAT(ToE2bKey("bh_1_2"), testing::MatchesRegex("e2b_[0-9a-f]+"));
  for (const char* other : {"bh_1_2", "e2b_xyz", "e2b_123"}) EXPECT_EQ(FromE2bKey(other), other);
}

std::string Reach(std::string_view options, bool by_default = true) {
  return ToReach(FromJson<NetworkOptions>(options), by_default).ShortDebugString();
}

TEST(NetworkOptions, OpenTheInternetUnlessTheyOrTheOperatorCloseIt) {
  EXPECT_EQ(Reach("{}"), "public_internet: true");
  EXPECT_EQ(Reach(R"({"allow_internet_access": false})"), "");
  EXPECT_EQ(Reach(R"({"denyOut": ["0.0.0.0/0"]})"), "");
  // Older SDKs say this when their caller said nothing.
  EXPECT_EQ(Reach(R"({"allow_internet_access": true})", false), "");
  EXPECT_EQ(Reach(R"({"allowOut": ["0.0.0.0/0"]})", false), "public_internet: true");
}

TEST(NetworkOptions, LetWhatIsAllowedWin) {
  EXPECT_THAT(Reach(R"({"allowOut": ["11.1.0.0/16"], "denyOut": ["11.0.0.0/8"]})"),
              HasSubstr(R"(deny { cidr: "11.0.0.0/8" except: "11.1.0.0/16" })"));
  EXPECT_EQ(Reach(R"({"allowOut": ["*.a.test"], "denyOut": ["0.0.0.0/0"]})"),
            R"(allow { host: "*.a.test" websocket: true })");
}

TEST(NetworkOptions, AreRefusedRatherThanIgnored) {
  for (const auto& [options, complaint] : std::map<std::string, std::string>{
           {R"({"allowOut": ["a.test"]})", "needs 0.0.0.0/0"},
           {R"({"allowOut": ["https://a.test"]})", "is not an address"},
           {R"({"denyOut": ["a.test"]})", "is not an address"},
           {R"({"egressProxy": {"address": "a.test:1080"}})", "does not support"},
           {R"({"dnsServers": ["11.0.0.2"]})", "does not support"},
           {R"({"newOption": 1})", "unknown field"}}) {
    EXPECT_THAT(ErrorOf([&json = options] { Reach(json); }), HasSubstr(complaint));
  }
}

}  // namespace
}  // namespace bulkhead::e2b
