#include "guest/egress/name_book.h"

#include <resolv.h>

#include "base/bytes.h"
#include "tests/support/async.h"

namespace bulkhead::guest {
namespace {

constexpr int kHttpsRecord = 65;  // The kind that would carry ECH keys.

std::string Query(const std::string& name, int type) {
  std::string query(NS_PACKETSZ, '\0');
  query.resize(res_mkquery(ns_o_query, name.c_str(), ns_c_in, type, nullptr, 0, nullptr,
                           reinterpret_cast<unsigned char*>(query.data()), NS_PACKETSZ));
  return query;
}

uint32_t LookUp(NameBook& book, const std::string& name) {
  const std::string reply = book.Answer(Query(name, ns_t_a)).value();
  return ntohl(ReadLittleEndian<uint32_t>(reply.substr(reply.size() - 4)));
}

TEST(NameBook, LeadsFromEachAddressBackToItsName) {
  NameBook book;
  const uint32_t first = LookUp(book, "API.test");
  EXPECT_NE(LookUp(book, "other.test"), first);
  EXPECT_EQ(LookUp(book, "api.test"), first);
  EXPECT_EQ(book.HostAt(first), "api.test");
  EXPECT_EQ(book.HostAt(LookUp(book, "app.localhost")), "127.0.0.1");
}

TEST(NameBook, ReusesTheOldestAddressWhenItRunsOut) {
  NameBook book;
  const uint32_t first = LookUp(book, "first.test");
  int names = 0;
  while (names < 100'000 && LookUp(book, Format("n{}.test", names)) != first) ++names;
  EXPECT_EQ(book.HostAt(first), Format("n{}.test", names));
  EXPECT_EQ(book.HostAt(LookUp(book, "first.test")), "first.test");
}

TEST(NameBook, HasNoRecordsButAddresses) {
  for (const int type : {int{ns_t_aaaa}, int{ns_t_txt}, kHttpsRecord}) {
    const std::string query = Query("api.test", type);
    EXPECT_EQ(NameBook().Answer(query).value().substr(4), query.substr(4)) << type;
  }
}

TEST(NameBook, IgnoresAQueryThatIsCutShort) {
  const std::string query = Query("api.test", ns_t_a);
  for (size_t size = 0; size < query.size(); ++size)
    EXPECT_FALSE(NameBook().Answer(query.substr(0, size))) << size;
}

}  // namespace
}  // namespace bulkhead::guest
