// The client for the Kubernetes API.
#pragma once

#include <chrono>
#include <mutex>

#include "base/duration.h"
#include "base/io.h"
#include "kube/client/api.h"
#include "kube/client/kubeconfig.h"

namespace reprieve {

// What proves who the client is, kept fresh as tokens rotate and expire. Any thread may call.
// A login that fails is an ApiError with the status 401, like one that the API server refuses.
class Credentials {
 public:
  // `config` must outlive this.
  explicit Credentials(const ClusterConfig& config) : config_(config) {}

  std::shared_ptr<const Login> current();
  // After a 401. True if there is now something else to try.
  bool renew(const std::shared_ptr<const Login>& refused);

 private:
  void load();

  const ClusterConfig& config_;
  std::mutex mutex_;
  std::shared_ptr<const Login> login_;
  // A plugin takes seconds, so after a failure or a 401 it is not run again at once for every pod.
  Clock::time_point plugin_rests_until_;
  std::string failure_;  // Of the last load.
};

// The API server's clock, worked out from the Date headers of its answers.
// A Date is a whole second, written at some moment between the request and its answer. So each
// gives a range for the clock, and the ranges of many answers overlap in a narrow one.
// Any thread may call.
class ServerClock {
 public:
  using Wall = std::chrono::system_clock::time_point;

  void note(Time date, Clock::time_point asked, Clock::time_point answered);
  // The server's time: `wall`, this machine's own, if that is in the range, or else its middle.
  Time at(Clock::time_point moment, Wall wall) const;

 private:
  mutable std::mutex mutex_;
  // What to add to the steady clock, which nobody can set.
  Clock::duration least_ = Clock::duration::min();
  Clock::duration most_ = Clock::duration::max();
};

struct ApiReply {
  int status = 0;  // 0 if the network failed, and the body then says how.
  Answer answer;
  std::optional<int64_t> retry_after;
  bool final = false;  // Trying again cannot help, or would repeat what `receive` was given.
};

// Any thread may call. Keeps connections open between calls.
class Client : public Api {
 public:
  explicit Client(ClusterConfig config) : config_(std::move(config)) {}

  Answer send(const Call& call) override;
  Time now() const override { return clock_.at(Clock::now(), std::chrono::system_clock::now()); }
  const ClusterConfig& config() const { return config_; }

 private:
  class Session;

  // One request, on an idle connection if there is one. If the network fails, the reply says so.
  ApiReply attempt(const Call& call, const Login& login, Clock::time_point deadline);

  const ClusterConfig config_;
  Credentials credentials_{config_};
  ServerClock clock_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Session>> idle_;
};

}  // namespace reprieve
