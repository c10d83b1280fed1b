// What admission reads from the API server. Pods and nodes are never cached.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "control/cache/namespace_cache.h"
#include "kube/client/api.h"
#include "server/metrics.h"
#include "server/review.h"

namespace reprieve {

// What all requests share: the namespace watch, and recent answers about access.
class Lookups {
 public:
  // Waits a few seconds at most for the watch to begin, which also shows the API server's clock.
  // With no `api` there is no cluster, and every lookup gives nothing at once.
  Lookups(Api* api, Metrics& metrics, bool has_guard = false);

 private:
  friend class RequestLookups;

  Api* api_;
  Metrics& metrics_;
  const bool has_guard_;
  std::mutex mutex_;
  NamespaceCache namespaces_;
  std::optional<bool> watching_;  // Nothing until the first try has ended.
  std::condition_variable watch_tried_;
  std::unordered_map<std::string, bool> access_;
  Clock::time_point access_since_;
  Clock::time_point last_logged_;
  std::jthread namespace_watch_;
};

// The lookups of one request, which share one deadline. Each gives nothing on a failure.
class RequestLookups : public ClusterLookups {
 public:
  RequestLookups(Lookups& shared, const Policy& policy, const Requester& requester,
                 Clock::time_point deadline)
      : shared_(shared), policy_(policy), requester_(requester), deadline_(deadline) {}

  // From the watch, or by a GET if the namespace is too new for it.
  std::shared_ptr<const Namespace> namespace_named(const std::string& name) override;
  std::optional<Node> node(const std::string& name) override;
  OutageRef outage(const Node& node) override;
  std::optional<bool> may_pass_bounds(const std::string& ns) override;
  Time now() override;  // On the API server's clock, if there is one.
  bool has_guard() const override { return shared_.has_guard_; }

 private:
  // What `ask(api, terms)` returns, or nothing after a failure.
  template <typename Ask>
  auto ask_server(std::string_view lookup, Ask ask);

  Lookups& shared_;
  const Policy& policy_;
  const Requester& requester_;
  Clock::time_point deadline_;
};

}  // namespace reprieve
