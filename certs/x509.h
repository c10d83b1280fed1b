// Keys and certificates, passed around as PEM text. Failures throw CertificateError.
#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace reprieve {

class CertificateError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct KeyPair {
  std::string certificate;
  std::string key;

  bool operator==(const KeyPair&) const = default;
};

// In seconds since the Unix epoch.
struct Validity {
  int64_t from = 0;
  int64_t until = 0;
};

// P-256, since its handshakes are cheap and every API server accepts it.
KeyPair make_authority(Validity validity);
// An IP address, or a DNS name with no wildcard.
bool is_valid_name(const std::string& name);
// With no issuer, the certificate signs itself.
KeyPair make_serving_pair(const KeyPair* issuer, const std::vector<std::string>& names,
                          Validity validity);

// Of the first certificate.
Validity validity_of(const std::string& certificate);
// The certificates of a bundle, each as PEM; none if it is damaged.
std::vector<std::string> split_bundle(const std::string& bundle);
// Why the two cannot be used together. Empty if they can.
std::string_view fault_of(const KeyPair& pair);
// These are false, and do not throw, for text that cannot be read.
bool is_signed_by(const std::string& certificate, const std::string& issuer);
bool covers_names(const std::string& certificate, const std::vector<std::string>& names);

// TLS 1.2 or later. With `client_ca`, clients must show a certificate that it signed.
std::shared_ptr<SSL_CTX> make_server_context(const KeyPair& pair, const std::string& client_ca);

}  // namespace reprieve
