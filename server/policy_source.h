// The policy in force, kept up to date. A bad one is logged, and the last good one stays.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "kube/client/api.h"
#include "policy/rules/policy.h"
#include "server/metrics.h"

namespace reprieve {

class PolicySource {
 public:
  PolicySource(Metrics& metrics, Features features) : metrics_(metrics), features_(features) {}

  // Call one of these, once. They throw InputError if the first policy is bad or missing.
  void use_defaults() { adopt({}); }
  void follow_file(const std::string& path);
  // Waits for the API server until `stop`.
  void follow_config_map(Api& api, const ObjectName& name, const std::stop_token& stop);

  // Any thread may call these.
  std::shared_ptr<const Policy> current() const;
  // Call for each review. True if the ConfigMap cannot be watched, and so may have changed.
  bool is_stale_for_caller();
  // The API server calls this replica, which cannot reach it in turn. While the API server is away
  // nobody calls, so the replicas stay ready for its return.
  bool is_cut_off() const { return watch_ == Watch::kCutOff; }
  Features features() const { return features_; }
  const std::optional<ObjectName>& config_map() const { return config_map_; }

 private:
  // The text, or why there is none.
  struct Reading {
    std::string text;
    std::string error;
    bool operator==(const Reading&) const = default;
  };
  // The last three states follow a review from the API server. Being cut off takes two failures
  // after the review, since the first may be of a request from before it.
  enum class Watch : uint8_t { kCurrent, kRefused, kUnanswered, kCalled, kFailedOnce, kCutOff };

  void adopt(Policy next);
  void count_reload(bool worked);
  void offer(const Reading& reading);
  void note_broken_watch(const ApiError& error);

  Metrics& metrics_;
  GaugeGroup gauges_{metrics_};
  const Features features_;
  std::string source_;
  std::optional<ObjectName> config_map_;
  std::optional<Reading> offered_;
  bool is_listed_ = false;    // The ConfigMap was in the latest list.
  mutable std::mutex mutex_;  // For policy_ alone.
  std::shared_ptr<const Policy> policy_;
  std::atomic<Watch> watch_ = Watch::kCurrent;
  std::jthread follower_;
};

}  // namespace reprieve
