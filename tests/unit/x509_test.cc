#include "certs/x509.h"

#include <doctest/doctest.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

namespace reprieve {
namespace {

constexpr Validity kOneDay{1'800'000'000, 1'800'086'400};

KeyPair serving_pair(const KeyPair* issuer) {
  return make_serving_pair(issuer, {"reprieve.ops.svc", "127.0.0.1", "::1"}, kOneDay);
}

std::string first_half(const std::string& text) { return text.substr(0, text.size() / 2); }

std::string saved_on_windows(const std::string& text) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char letter : text) saved += letter == '\n' ? "\r\n" : std::string(1, letter);
  return saved;
}

std::string refusal_of(const KeyPair& pair, const std::string& client_ca) {
  try {
    make_server_context(pair, client_ca);
    return "";
  } catch (const CertificateError& error) {
    return error.what();
  }
}

TEST_CASE("a certificate keeps its validity to the second") {
  const struct {
    std::string name;
    Validity validity;
  } rows[] = {
      {"a day", kOneDay},
      {"past 2038, where 32 bits end", {1'800'000'000, 2'200'000'000}},
      {"past 2049, where X.509 changes its format", {1'800'000'000, 4'900'000'000}},
  };
  for (const auto& row : rows) {
    CAPTURE(row.name);
    const Validity read = validity_of(make_authority(row.validity).certificate);
    CHECK(read.from == row.validity.from);
    CHECK(read.until == row.validity.until);
  }
  CHECK_THROWS_AS(validity_of("text"), CertificateError);
}

TEST_CASE("a certificate is signed by its issuer and no other") {
  const KeyPair issuer = make_authority(kOneDay);
  const KeyPair namesake = make_authority(kOneDay);
  const std::string issued = serving_pair(&issuer).certificate;
  CHECK(is_signed_by(issued, issuer.certificate));
  CHECK_FALSE(is_signed_by(issued, namesake.certificate));
  CHECK_FALSE(is_signed_by(issued, ""));

  const std::string alone = serving_pair(nullptr).certificate;
  CHECK(is_signed_by(alone, alone));
}

TEST_CASE("a certificate covers only its names") {
  const std::string certificate = serving_pair(nullptr).certificate;
  const struct {
    std::string name;
    std::vector<std::string> asked;
    bool covered;
  } rows[] = {
      {"its DNS name", {"reprieve.ops.svc"}, true},
      {"addresses of both families", {"127.0.0.1", "::1"}, true},
      {"not another namespace", {"reprieve.other.svc"}, false},
      {"not another address", {"127.0.0.2"}, false},
      {"not its common name", {"reprieve"}, false},
      {"not when one of two is missing", {"reprieve.ops.svc", "example.com"}, false},
  };
  for (const auto& row : rows) {
    CAPTURE(row.name);
    CHECK(covers_names(certificate, row.asked) == row.covered);
  }
}

TEST_CASE("a name that no client could match is refused") {
  for (const std::string name : {"", "a,IP:10.0.0.1", "a b", "a\nb", "reprieve.svc:443"}) {
    CAPTURE(name);
    CHECK_THROWS_WITH_AS(make_serving_pair(nullptr, {name}, kOneDay),
                         doctest::Contains("not a DNS name or an IP address"), CertificateError);
  }
}

TEST_CASE("a bundle is split whole or not at all") {
  const KeyPair first = make_authority(kOneDay);
  const std::string& a = first.certificate;
  const std::string b = make_authority(kOneDay).certificate;
  const struct {
    std::string name;
    std::string bundle;
    std::vector<std::string> expected;
  } rows[] = {
      {"empty", "", {}},
      {"two, in order", a + b, {a, b}},
      {"comments are passed over", "# Ours\n" + a + "\nsubject=b\n" + b, {a, b}},
      {"so is a key", first.key + a, {a}},
      {"a BOM and CRLF", saved_on_windows(a + b), {a, b}},
      {"no last newline", a.substr(0, a.size() - 1), {a}},
      {"the second is half written", a + first_half(b), {}},
  };
  for (const auto& row : rows) {
    CAPTURE(row.name);
    CHECK(split_bundle(row.bundle) == row.expected);
    CHECK(ERR_peek_error() == 0);
  }
}

TEST_CASE("a server context needs a whole, matching pair") {
  const KeyPair issuer = make_authority(kOneDay);
  const KeyPair pair = serving_pair(&issuer);
  const std::string& leaf = pair.certificate;
  const struct {
    std::string name;
    KeyPair pair;
    std::string refusal;
    std::string client_ca;
  } rows[] = {
      {"a pair", pair, ""},
      {"a chain", {leaf + issuer.certificate, pair.key}, ""},
      {"one file for both", {pair.key + leaf, pair.key + leaf}, ""},
      {"a BOM and CRLF", {saved_on_windows(leaf), saved_on_windows(pair.key)}, ""},
      {"half a certificate", {first_half(leaf), pair.key}, "the certificate is not whole PEM"},
      {"half a chain",
       {leaf + first_half(issuer.certificate), pair.key},
       "the certificate is not whole PEM"},
      {"the files swapped", {pair.key, leaf}, "the certificate is not whole PEM"},
      {"half a key", {leaf, first_half(pair.key)}, "the key is not whole PEM, or has a passphrase"},
      {"another key", {leaf, issuer.key}, "the key does not match the certificate"},
      {"half a client CA", pair, "the client CA is not whole PEM", first_half(issuer.certificate)},
  };
  for (const auto& row : rows) {
    CAPTURE(row.name);
    CHECK(refusal_of(row.pair, row.client_ca) == row.refusal);
    CHECK(ERR_peek_error() == 0);
  }
  CHECK(SSL_CTX_get_min_proto_version(make_server_context(pair, "").get()) == TLS1_2_VERSION);
}

}  // namespace
}  // namespace reprieve
