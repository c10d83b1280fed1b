// What proves who the client is, kept fresh as tokens rotate and expire.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <mutex>

#include "kube/kubeconfig.h"
#include "policy/duration.h"

namespace reprieve {

struct Identity {
  std::string token;
  std::shared_ptr<SSL_CTX> tls;  // The server's roots, and any client certificate.
  Time good_until = INT64_MAX;
};

// Any thread may call. Both calls throw InputError.
class Credentials {
 public:
  // `config` must outlive this.
  explicit Credentials(const ClusterConfig& config) : config_(config) {}

  std::shared_ptr<const Identity> current();
  // After a 401. True if there is now something else to try.
  bool renew(const std::shared_ptr<const Identity>& refused);

 private:
  void load();

  const ClusterConfig& config_;
  std::mutex mutex_;
  std::shared_ptr<const Identity> identity_;
};

}  // namespace reprieve
