// What failures and evictions leave of each workload, for `schedule`.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "report/pod_outlook.h"

namespace reprieve {

inline constexpr std::string_view kNotReadyYet = "not-ready-yet";
inline constexpr std::string_view kSpareNotCreated = "spare-not-created";

// A concern, or what holds up a replacement, with all the pods that have it.
struct Cause {
  Concern concern;      // Of the example, which is from the workload that is hit worst.
  std::string example;  // NAMESPACE/NAME
  size_t pods = 0;
};

struct AffectedWorkload {
  std::string ns;
  std::string workload;
  // Of its selected pods.
  size_t hit = 0;
  size_t evicted = 0;
  size_t set_aside = 0;
  size_t awaiting_spare = 0;
  Time first_evicted = kUnknownTime;
  Time last_evicted = 0;
  Time first_replaced = kUnknownTime;
  Time last_replaced = 0;  // kUnknownTime if some pod may never be.
  // Each code, with the first pod that it holds up.
  std::map<std::string_view, PodStore::Id> held_up_by;
  std::set<std::string> pauses;
  bool has_left_failed_node = false;  // One of its pods was evicted from one, and was replaced.
  bool serves = false;                // As is_replica.

  // Of all its pods. Nothing if the user may not list them.
  struct Replicas {
    size_t running = 0;  // Those that have a node.
    size_t evicted = 0;
    size_t stuck = 0;  // Terminating, with no replacement made for them.
    size_t unbound = 0;
    size_t starting = 0;  // Not Ready, and not on a failed node.
    std::string first_starting;
    size_t ready_left = 0;
    // Only `aside` counts a pod that is set aside, since its spare stands in for it.
    size_t aside = 0;
    size_t spares = 0;

    size_t missing_spares() const { return aside - std::min(aside, spares); }
    size_t all() const { return running + stuck + unbound + missing_spares(); }
  };
  std::optional<Replicas> replicas;

  // For the codes that come from its replicas, and not from a pod that was hit. Otherwise nothing.
  std::optional<Cause> cause_among_replicas(std::string_view code) const;

  bool loses_all() const {
    return replicas && evicted > set_aside + awaiting_spare &&
           replicas->evicted == replicas->running;
  }
  bool has_none_left() const { return serves && replicas && replicas->ready_left == 0; }
};

class AffectedWorkloads {
 public:
  // First each selected pod that needs a replacement.
  void add_hit(PodStore::Id id, const PodOutlook& one);
  // And each that shows that a replacement has been made.
  void add_replaced(const LivePod& pod);
  bool empty() const { return all_.empty(); }
  // Then every pod of their namespaces.
  void add_replica(const LivePod& pod, const Forecast& forecast);

  // Those with the smallest share left come first.
  std::vector<AffectedWorkload> worst_first(Time now) &&;

 private:
  AffectedWorkload& workload_for(const Pod& pod);

  std::vector<AffectedWorkload> all_;
  std::unordered_map<std::string, size_t> position_;
};

}  // namespace reprieve
