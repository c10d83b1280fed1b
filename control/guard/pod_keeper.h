// Writes what `upkeep_for` asks for: the proof, the reset of DisruptionTarget, and nudges.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "control/guard/guard_loop.h"
#include "control/runtime/pod_writer.h"

namespace reprieve {

class PodKeeper {
 public:
  using Id = PodStore::Id;
  static constexpr double kWritesPerSecond = 50;

  PodKeeper(LeaderView& leader, const Report& report) : leader_(leader), report_(report) {}

  // What a pod that was looked at needs.
  void file(Id id, const Upkeep& upkeep) {
    const bool nudges = !upkeep.proof && !upkeep.takes_mark_off;
    if (nudges && !upkeep.needs_nudge) return forget(id);
    Notes& notes = notes_.try_emplace(id, Notes{{.id = id}}).first->second;
    turns_.erase(notes.turn);
    const Time wanted = nudges ? notes.next_nudge : upkeep.conditions_from;
    notes.turn = {nudges, std::max(wanted, notes.rests_until), id};
    turns_.insert(notes.turn);
  }

  void forget(Id id) {
    if (const auto notes = notes_.extract(id)) turns_.erase(notes.mapped().turn);
  }

  // Starts the writes that the rate allows. The view must be current.
  void step(Clock::time_point now) {
    rate_.earn(now, kWritesPerSecond, kWritesPerSecond / 10);
    for (const bool nudges : {false, true}) {
      while (rate_.allows() && under_way_.size() < kMostNamespacesInUpkeep) {
        const auto first = turns_.lower_bound({nudges});
        if (first == turns_.end() || first->from > leader_.api.now()) break;
        write(first->id);
      }
    }
  }

 private:
  // So that a namespace whose writes hang cannot take up all the calls.
  static constexpr size_t kMostUpkeepInANamespace = 16;
  static constexpr size_t kMostNamespacesInUpkeep = 16;
  static constexpr Time kFirstRestAfterNudge = 15;

  // A write of conditions comes before any nudge: Kubernetes resets DisruptionTarget after two
  // minutes, and the proof must be written before that.
  struct Turn {
    bool nudges = false;
    Time from = 0;
    Id id = 0;
    auto operator<=>(const Turn&) const = default;
  };
  struct Notes {
    Turn turn;
    Time rests_until = 0;  // After a write, so that the watch can bring it.
    Time next_nudge = 0;
    uint8_t nudges = 0;
    uint8_t failures = 0;
  };

  void write(Id id) {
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
    const auto write = [pod, nudges, upkeep, outage = outage ? outage->name : "",
                        ns = view.namespace_named(pod.ns)](Api& api, const Call& terms) {
      if (!nudges) write_conditions(api, pod, upkeep, outage, terms);
      LivePod stored = pod;
      return nudges &&
             write_nudge(api, stored, ns.get(), false, terms.stop).kind == Written::Kind::kYes;
    };
    const auto done = [this, id, pod, nudges](bool was_nudged, const ApiError* failure) {
      if (was_nudged) report_({"nudged", {{"pod", pod.key()}, {"node", pod.node}}, &kNudges});
      written(id, pod, nudges, failure);
    };
    leader_.workers.ask(leader_.api, write, done);
  }

  void written(Id id, const LivePod& pod, bool nudges, const ApiError* failure) {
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

  LeaderView& leader_;
  const Report& report_;
  std::unordered_map<Id, Notes> notes_;
  std::set<Turn> turns_;
  RateLimit rate_;
  std::map<std::string, size_t> under_way_;  // By namespace.
};

}  // namespace reprieve
