#include "base/clients/nats_jwt.h"

#include <google/protobuf/stubs/strutil.h>
#include <sodium.h>

#include <boost/crc.hpp>

#include "base/bytes.h"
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

constexpr std::string_view kBase32Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

// A key as text: base 32 of its bytes and their checksum.
std::string EncodeKey(std::string bytes) {
  boost::crc_xmodem_t crc;
  crc.process_bytes(bytes.data(), bytes.size());
  AppendLittleEndian(bytes, static_cast<uint16_t>(crc.checksum()));
  std::string text;
  uint32_t bits = 0;
  int count = 0;
  for (const unsigned char byte : bytes) {
    bits = bits << 8 | byte;
    for (count += 8; count >= 5; count -= 5) text += kBase32Digits[bits >> (count - 5) & 31];
  }
  if (count > 0) text += kBase32Digits[bits << (5 - count) & 31];
  return text;
}

// Nothing if it is damaged.
std::string DecodeKey(std::string_view text) {
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text) {
    bits = bits << 5 | (kBase32Digits.find(digit) & 31);
    for (count += 5; count >= 8; count -= 8) bytes += static_cast<char>(bits >> (count - 8));
  }
  bytes.resize(bytes.size() - std::min<size_t>(bytes.size(), 2));
  return EncodeKey(bytes) == text ? bytes : "";
}

// It is the seed followed by the public key.
std::string SecretKeyFrom(std::string seed) {
  std::string secret_key(crypto_sign_SECRETKEYBYTES, 0);
  std::string public_key(crypto_sign_PUBLICKEYBYTES, 0);
  crypto_sign_seed_keypair(AsUnsigned(public_key), AsUnsigned(secret_key), AsUnsigned(seed));
  return secret_key;
}

std::string SignatureOf(std::string text, std::string secret_key) {
  std::string signature(crypto_sign_BYTES, 0);
  crypto_sign_detached(AsUnsigned(signature), nullptr, AsUnsigned(text), text.size(),
                       AsUnsigned(secret_key));
  return ToBase64Url(signature);
}

}  // namespace

NatsIssuer::NatsIssuer(std::string_view secret, Kind kind)
    : kind_(kind),
      secret_key_(
          SecretKeyFrom(ParseHex(Sha256Hex(Format("NATS issuer {}", secret))).value_or(""))),
      public_key_(EncodeKey(static_cast<char>(kind) + secret_key_.substr(crypto_sign_SEEDBYTES))) {}

std::string NatsIssuer::Sign(nlohmann::json claims) const {
  claims["iss"] = public_key_;
  claims["iat"] = WallNow().time_since_epoch() / 1s;
  claims["nats"]["version"] = 2;
  const std::string text = Format("{}.{}", ToBase64Url(R"({"typ":"JWT","alg":"ed25519-nkey"})"),
                                  ToBase64Url(claims.dump()));
  return Format("{}.{}", text, SignatureOf(text, secret_key_));
}

// Its text begins with "S", and then the letter of its kind.
std::string NatsIssuer::Seed() const {
  const auto kind = static_cast<uint8_t>(kind_);
  const std::string prefix = {static_cast<char>(18 << 3 | kind >> 5), static_cast<char>(kind << 3)};
  return EncodeKey(prefix + secret_key_.substr(0, crypto_sign_SEEDBYTES));
}

NatsCredentials::NatsCredentials(std::string_view text) {
  for (const std::string_view line : Split(text, '\n')) {
    const std::string_view word = Trim(line);
    if (word.starts_with("eyJ")) jwt_ = word;
    const std::string seed = word.starts_with("SU") ? DecodeKey(word) : "";
    if (seed.size() == 2 + crypto_sign_SEEDBYTES) secret_key_ = SecretKeyFrom(seed.substr(2));
  }
  if (jwt_.empty() || secret_key_.empty())
    Fail(Code::kInvalidArgument,
         "it must have a user's JWT and seed, as `nsc generate creds` gives");
}

std::string NatsCredentials::Sign(std::string nonce) const {
  return SignatureOf(std::move(nonce), secret_key_);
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
