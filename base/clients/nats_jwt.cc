#include "base/clients/nats_jwt.h"

#include <google/protobuf/stubs/strutil.h>
#include <sodium.h>

#include <boost/crc.hpp>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/error.h"
#include "base/text/text.h"

namespace bulkhead {
namespace {

unsigned char* AsUnsigned(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

std::string ToBase64Url(const std::string& bytes) {
  std::string text;
  google::protobuf::WebSafeBase64Escape(bytes, &text);
  return text;
}

// Of a multiple of five bytes.
std::string ToBase32(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  std::string text;
  uint32_t bits = 0;
  int count = 0;
  for (const unsigned char byte : bytes) {
    bits = bits << 8 | byte;
    for (count += 8; count >= 5; count -= 5) text += kDigits[bits >> (count - 5) & 31];
  }
  return text;
}

}  // namespace

NatsIssuer::NatsIssuer(std::string_view secret) : secret_key_(crypto_sign_SECRETKEYBYTES, 0) {
  std::string seed = ParseHex(Sha256Hex(Format("NATS issuer {}", secret))).value_or("");
  std::string key(crypto_sign_PUBLICKEYBYTES, 0);
  crypto_sign_seed_keypair(AsUnsigned(key), AsUnsigned(secret_key_), AsUnsigned(seed));
  key.insert(0, 1, '\0');  // The kind: an account's.
  boost::crc_xmodem_t crc;
  crc.process_bytes(key.data(), key.size());
  public_key_ =
      ToBase32(key + static_cast<char>(crc.checksum()) + static_cast<char>(crc.checksum() >> 8));
}

std::string NatsIssuer::Sign(nlohmann::json claims) const {
  claims["iss"] = public_key_;
  claims["iat"] = WallNow().time_since_epoch() / 1s;
  claims["nats"]["version"] = 2;
  std::string text = Format("{}.{}", ToBase64Url(R"({"typ":"JWT","alg":"ed25519-nkey"})"),
                            ToBase64Url(claims.dump()));
  std::string signature(crypto_sign_BYTES, 0);
  crypto_sign_detached(AsUnsigned(signature), nullptr, AsUnsigned(text), text.size(),
                       reinterpret_cast<const unsigned char*>(secret_key_.data()));
  return Format("{}.{}", text, ToBase64Url(signature));
}

nlohmann::json ClaimsOfJwt(std::string_view jwt) {
  std::string payload;
  google::protobuf::WebSafeBase64Unescape(std::string(Cut(Cut(jwt, '.').second, '.').first),
                                          &payload);
  nlohmann::json claims = nlohmann::json::parse(payload, nullptr, /*allow_exceptions=*/false);
  if (!claims.is_object()) Fail(Code::kInvalidArgument, "that is not a JWT");
  return claims;
}

}  // namespace bulkhead
