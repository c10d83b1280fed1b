// Serving certificates that someone else issues, such as cert-manager.
#pragma once

#include <thread>

#include "certs/x509.h"
#include "server/latest.h"
#include "server/metrics.h"

namespace reprieve {

// The TLS context for new connections. Open connections keep the one that they began with.
class ServingIdentity {
 public:
  // Reads `client_ca_file`, if named, now and whenever it changes. Throws InputError.
  ServingIdentity(Metrics& metrics, std::string client_ca_file);

  // Any thread may call these. A bad pair throws CertificateError, and the old one stays.
  void use(const KeyPair& pair);
  std::shared_ptr<SSL_CTX> context() const { return context_.get(); }

  // Uses these files now, or throws InputError, and again whenever they change.
  void follow_files(const std::string& certificate_file, const std::string& key_file);

 private:
  void install(const KeyPair& pair, const std::string& client_ca);

  Metrics& metrics_;
  const std::string client_ca_file_;
  std::mutex mutex_;
  KeyPair pair_;
  std::string client_ca_;
  Latest<SSL_CTX> context_;
  std::jthread client_ca_follower_;
  std::jthread pair_follower_;
};

}  // namespace reprieve
