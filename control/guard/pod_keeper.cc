// Writes the proof, the reset of DisruptionTarget, and nudges.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "control/guard/due_pods.h"
#include "control/runtime/pod_writer.h"
#include "policy/guard/verdict.h"

namespace reprieve {
namespace {

// So that a namespace whose writes hang cannot take up all the calls.
constexpr size_t kMostUpkeepInANamespace = 16;
constexpr size_t kMostNamespacesInUpkeep = 16;
constexpr Time kFirstRestAfterNudge = 15;

void patch_conditions(Api& api, const LivePod& pod, const ConditionChange& change,
                      const std::string& outage, Call terms) {
  nlohmann::json patch{{"metadata", {{"uid", pod.uid}}}};
  nlohmann::json& conditions = patch["status"]["conditions"];
  if (change.proof == 0) {
    conditions.push_back({{"type", kProofCondition}, {"$patch", "delete"}});
  } else if (change.proof) {
    conditions.push_back({{"type", kProofCondition},
                          {"status", "True"},
                          {"reason", "KubernetesTried"},
                          {"message", "Kubernetes tried to evict this pod" +
                                          (outage.empty() ? "" : " in Outage " + outage)},
                          {"lastTransitionTime", format_time(*change.proof)}});
  }
  if (change.takes_mark_off) {
    // The pod must keep the mark if it has been deleted meanwhile.
    patch["metadata"]["resourceVersion"] = pod.resource_version;
    conditions.push_back({{"type", "DisruptionTarget"},
                          {"status", "False"},
                          {"reason", kRefusedReason},
                          {"message", "Reprieve refused the eviction"},
                          {"lastProbeTime", nullptr},
                          {"lastTransitionTime", format_time(api.now())}});
  }
  terms.waits_if_busy = false;
  const std::string path = core_path("pods", pod.ns, pod.name) + "/status";
  unless_status(404,
                [&] { api.send(terms.write("PATCH", path, patch.dump(), kStrategicMergePatch)); });
}

// A pod that is edited many times a second must get its proof all the same.
void write_conditions(Api& api, const LivePod& pod, const ConditionChange& change,
                      const std::string& outage, const Call& terms) {
  try {
    patch_conditions(api, pod, change, outage, terms);
  } catch (const ApiError& error) {
    if (error.status() != 409 || !change.takes_mark_off || !change.proof) throw;
    patch_conditions(api, pod, {change.proof}, outage, terms);
  }
}

}  // namespace

void PodKeeper::file(Id id, const Upkeep& upkeep) {
  const bool nudges = upkeep.conditions.is_empty();
  if (nudges && !upkeep.needs_nudge) return forget(id);
  Notes& notes = notes_.try_emplace(id, Notes{{.id = id}}).first->second;
  turns_.erase(notes.turn);
  const Time wanted = nudges ? notes.next_nudge : upkeep.conditions_from;
  notes.turn = {nudges, std::max(wanted, notes.rests_until), id};
  turns_.insert(notes.turn);
}

void PodKeeper::forget(Id id) {
  if (const auto notes = notes_.extract(id)) turns_.erase(notes.mapped().turn);
}

std::optional<PodKeeper::Id> PodKeeper::next_due(Time now) {
  for (const bool nudges : {false, true}) {
    const auto first = turns_.lower_bound({nudges});
    if (first != turns_.end() && first->from <= now) return first->id;
  }
  return std::nullopt;
}

void PodKeeper::step(Clock::time_point now) {
  rate_.earn(now, kWritesPerSecond, kWritesPerSecond / 10);
  while (rate_.allows() && under_way_.size() < kMostNamespacesInUpkeep) {
    const auto id = next_due(leader_.api.now());
    if (!id) return;
    write(*id);
  }
}

void PodKeeper::write(Id id) {
  const ClusterView& view = leader_.current();
  const LivePod pod = leader_.cache.pods().get(id);
  const Upkeep upkeep = upkeep_for(pod, verdict(pod, view));
  file(id, upkeep);
  const auto found = notes_.find(id);
  if (found == notes_.end() || found->second.turn.from > view.now) return;
  Notes& notes = found->second;
  const bool nudges = notes.turn.nudges;
  const bool is_busy = under_way_[pod.ns] == kMostUpkeepInANamespace;
  notes.rests_until = is_busy ? view.now + 1 : kUnknownTime;
  file(id, upkeep);
  if (is_busy) return;
  ++under_way_[pod.ns];
  rate_.spend();
  const OutageRef outage = view.outage(pod.node);
  const auto write = [pod, nudges, change = upkeep.conditions, outage = outage ? outage->name : "",
                      ns = view.namespace_named(pod.ns)](Api& api, const Call& terms) {
    if (!nudges) write_conditions(api, pod, change, outage, terms);
    LivePod stored = pod;
    return nudges &&
           write_nudge(api, stored, ns.get(), false, terms.stop).kind == Written::Kind::kYes;
  };
  leader_.workers.ask(leader_.api, write,
                      [this, id, pod, nudges](bool was_nudged, const ApiError* failure) {
                        if (was_nudged) report_(GuardEvent::nudged(pod));
                        written(id, pod, nudges, failure);
                      });
}

void PodKeeper::written(Id id, const LivePod& pod, bool nudges, const ApiError* failure) {
  if (--under_way_.at(pod.ns) == 0) under_way_.erase(pod.ns);
  leader_.troubles.note(LeaderTask::kWritePods, "pod " + pod.key(), failure);
  const auto found = notes_.find(id);
  if (found == notes_.end() || !leader_.cache.pods().has(id, pod)) return;
  Notes& notes = found->second;
  const Time now = leader_.api.now();
  // Kubernetes resets a mark after two minutes, so a proof is tried again well within that.
  notes.failures = failure == nullptr ? 0 : std::min(notes.failures + 1, 5);
  notes.rests_until = now + (Time{1} << notes.failures);
  if (nudges && failure == nullptr) {
    notes.next_nudge = now + (kFirstRestAfterNudge << notes.nudges);
    notes.nudges = std::min(notes.nudges + 1, 8);
  }
  turns_.erase(notes.turn);
  notes.turn.from = notes.rests_until;
  turns_.insert(notes.turn);
}

}  // namespace reprieve
