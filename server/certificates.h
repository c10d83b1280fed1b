// The serving certificate: from files that someone else issues, such as cert-manager, or from
// Reprieve's own CA in a Secret.
#pragma once

#include <mutex>
#include <thread>

#include "certs/rotation.h"
#include "kube/client/api.h"
#include "server/metrics.h"

namespace reprieve {

// The TLS context for new connections. Open connections keep the one that they began with.
class ServingIdentity {
 public:
  // Reads `client_ca_file`, if named, now and whenever it changes. Throws InputError.
  ServingIdentity(Metrics& metrics, const std::string& client_ca_file);

  // Any thread may call these. A bad pair throws CertificateError, and the old one stays.
  void use(const KeyPair& pair);
  std::shared_ptr<SSL_CTX> context() const;

  // Uses these files now, or throws InputError, and again whenever they change.
  void follow_files(const std::string& certificate_file, const std::string& key_file);

 private:
  void install(const KeyPair& pair, const std::string& client_ca);

  Metrics& metrics_;
  mutable std::mutex mutex_;
  KeyPair pair_;
  std::string client_ca_;
  std::shared_ptr<SSL_CTX> context_;
  std::jthread client_ca_follower_;
  std::jthread pair_follower_;
};

struct SecretSettings {
  ObjectName secret;
  std::string webhook_configuration;
  RotationSettings rotation;
};

// The thread keeps the CA and the serving certificate in the Secret, and the CA in both webhook
// configurations. It gives `identity` a certificate as soon as it can. Every replica runs one, and
// conditional writes make them agree. Throws InputError for a name that no certificate can have.
std::jthread keep_certificates(Api& api, const SecretSettings& settings, ServingIdentity& identity,
                               Metrics& metrics);

}  // namespace reprieve
