// The ClientHello reader.
#include "gateway/tls/client_hello.h"

#include "gateway/policy/refusal.h"
#include "tests/fuzz/fuzz.h"

namespace bulkhead {
namespace {

using namespace std::string_literals;

std::string Outcome(std::string_view wire, size_t piece) {
  gateway::ClientHelloReader reader;
  try {
    for (size_t at = 0; at < wire.size(); at += piece) {
      const auto hello = reader.Feed(wire.substr(at, piece));
      if (!hello) continue;
      const auto& name = hello->server_name;
      Insist(!name || egress::Host::Parse(name->text()) == name, "the name is canonical");
      return Format("{} {}", name ? name->text() : "", hello->encrypted);
    }
  } catch (const gateway::Refusal&) {
    return "refused";
  }
  return "incomplete";
}

std::string Sized(std::string_view bytes) {
  return std::string{static_cast<char>(bytes.size() >> 8), static_cast<char>(bytes.size())}.append(
      bytes);
}

std::string HelloWith(std::string_view extensions) {
  const std::string body =
      "\3\3" + std::string(32, 'r') + "\0\0\2\xc0\x2b\1\0"s + Sized(extensions);
  return "\x16\3\1" + Sized("\1\0"s + Sized(body));
}

}  // namespace

// The input is tried as the whole wire, and deeper in, where chance would seldom get the sizes
// right.
void Fuzz(std::string_view input, size_t piece) {
  for (const std::string& wire :
       {std::string(input), HelloWith(input), HelloWith("\0\0"s + Sized(input)),
        HelloWith("\0\0"s + Sized(Sized('\0' + Sized(input))))}) {
    Insist(Outcome(wire, piece) == Outcome(wire, wire.size()),
           "a hello is the same however it arrives");
  }
}

}  // namespace bulkhead
