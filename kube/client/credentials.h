// What proves who the client is, kept fresh as tokens rotate and expire.
#pragma once

#include <mutex>

#include "base/duration.h"
#include "base/io.h"
#include "kube/client/kubeconfig.h"

namespace reprieve {

struct Identity {
  std::string authorization;  // The header's value, if any.
  KeyPair certificate;        // The client's, if any.
  Time good_until = INT64_MAX;
};

// Any thread may call. Both calls throw InputError.
class Credentials {
 public:
  // `config` must outlive this.
  explicit Credentials(const ClusterConfig& config) : config_(config), login_(config.login) {}

  std::shared_ptr<const Identity> current();
  // After a 401. True if there is now something else to try.
  bool renew(const std::shared_ptr<const Identity>& refused);

 private:
  void load();
  void read_files();
  void adopt(Login login);

  const ClusterConfig& config_;
  std::mutex mutex_;
  Login login_;
  std::shared_ptr<const Identity> identity_;
  // A plugin takes seconds, so after a failure or a 401 it is not run again at once for every pod.
  Clock::time_point plugin_rests_until_;
  std::string plugin_failure_;
};

}  // namespace reprieve
