#include "control/guard/pause_ledger.h"

#include <set>
#include <utility>

namespace reprieve {

std::vector<std::string> PauseLedger::take(Pauses pauses, Time now) {
  pauses_ = std::move(pauses);
  auto before = std::exchange(tallies_, {});
  std::set<std::shared_ptr<Tally>> in_force;
  for (const Pause& pause : pauses_) {
    auto& tally = tallies_[pause.uid] = before[pause.uid];
    if (!tally) {
      // The pods that were waiting under an earlier leader will be counted again.
      const auto [waiting, spared, evicted] = pause.counts;
      tally = std::make_shared<Tally>(Tally{{0, spared - waiting, evicted}, spared});
    }
    if (pause.in_force(now)) in_force.insert(tally);
  }
  std::vector<std::string> lost;
  for (Departure& each : std::exchange(departures_, {})) {
    if (in_force.contains(each.breached)) lost.push_back(std::move(each.pod));
    if (each.waited_behind && !in_force.contains(each.waited_behind))
      ++each.waited_behind->counts.evicted_afterwards;
  }
  return lost;
}

void PauseLedger::stop_waiting(Place& place) {
  if (std::exchange(place.waiting, false)) --place.tally->counts.waiting;
}

void PauseLedger::pod_waits(Id id, const Pause& pause) {
  Place& place = places_[id];
  stop_waiting(place);
  const auto& tally = tallies_.at(pause.uid);
  if (place.tally != tally) ++tally->counts.spared;
  ++tally->counts.waiting;
  place = {tally, true};
}

bool PauseLedger::pod_goes(Id id) {
  const auto place = places_.find(id);
  if (place == places_.end()) return false;
  stop_waiting(place->second);
  return true;
}

void PauseLedger::pod_stays(Id id) {
  if (pod_goes(id)) places_.erase(id);
}

void PauseLedger::pod_left(Id id, const std::string& key, const Pause* breached) {
  Departure departure{key};
  if (const auto place = places_.find(id); place != places_.end())
    departure.waited_behind = place->second.tally;
  if (breached != nullptr) departure.breached = tallies_.at(breached->uid);
  if (departure.waited_behind || departure.breached) departures_.push_back(std::move(departure));
  pod_stays(id);
}

Pauses PauseLedger::current(Time now) const {
  Pauses all = pauses_;
  for (Pause& pause : all) {
    const Tally& tally = *tallies_.at(pause.uid);
    pause.counts = tally.counts;
    pause.counts.spared = std::max(pause.counts.spared, tally.spared_at_least);
    if (!pause.ended && !pause.in_force(now)) pause.ended = pause.until;
  }
  return all;
}

Pauses PauseLedger::to_write(Time now) const {
  Pauses changed;
  size_t index = 0;
  for (Pause& pause : current(now)) {
    const Pause& stored = pauses_[index++];
    if (pause.counts != stored.counts || pause.ended != stored.ended)
      changed.push_back(std::move(pause));
  }
  return changed;
}

Pauses PauseLedger::to_delete(const GuardPolicy& policy, Time now) const {
  Pauses old;
  for (const Pause& pause : pauses_) {
    if (pause.made_by_reprieve && pause.ended && *pause.ended + kRecordsLast < now &&
        !stands_for_outage(pause, policy))
      old.push_back(pause);
  }
  return old;
}

}  // namespace reprieve
