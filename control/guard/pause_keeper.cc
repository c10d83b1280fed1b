#include "control/guard/pause_keeper.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "control/guard/resource_calls.h"
#include "policy/guard/auto_pause.h"

namespace reprieve {
namespace {

constexpr Time kBetweenIdleLists = 30;
constexpr size_t kMostDeletedRemembered = 100;
constexpr Time kEndedPausesLast = Time{7} * 86400;

std::optional<GuardEvent> news_of_closing(const Pause& pause) {
  if (pause.healthy)
    return GuardEvent::about("healthy again", "pause", pause.name, "its nodes are back");
  if (!pause.nodes_deleted) return std::nullopt;
  return GuardEvent::about("its nodes were deleted", "pause", pause.name,
                           fmt::format("{} paused pods were lost with them", pause.counts.lost));
}

bool decides_the_same(const Pause& a, const Pause& b) {
  return a.name == b.name && a.uid == b.uid && a.generation == b.generation && a.ended == b.ended;
}

}  // namespace

std::vector<std::string> PauseLedger::take(Pauses pauses, Time now) {
  pauses_ = std::move(pauses);
  auto before = std::exchange(tallies_, {});
  std::set<std::shared_ptr<Tally>> in_force;
  for (const Pause& pause : pauses_) {
    auto& tally = tallies_[pause.uid] = before[pause.uid];
    if (!tally) {
      // The pods that were waiting under an earlier leader will be counted again.
      const auto [waiting, spared, evicted, lost] = pause.counts;
      tally = std::make_shared<Tally>(Tally{{0, spared - waiting, evicted, lost}, spared});
    }
    if (pause.in_force(now)) in_force.insert(tally);
  }
  std::vector<std::string> lost;
  for (; before_list_ > 0; --before_list_, departures_.pop_front()) {
    const Departure& each = departures_.front();
    if (in_force.contains(each.breached)) {
      ++each.breached->counts.lost;
      lost.push_back(each.pod);
    }
    if (each.waited_behind && !in_force.contains(each.waited_behind))
      ++each.waited_behind->counts.evicted_afterwards;
  }
  return lost;
}

void PauseLedger::add(Pause pause) {
  if (tallies_.try_emplace(pause.uid, std::make_shared<Tally>()).second)
    pauses_.push_back(std::move(pause));
}

void PauseLedger::set_state(Place& place, Place::State state) {
  if (std::exchange(place.state, state) == Place::State::kWaits) --place.tally->counts.waiting;
  if (state == Place::State::kWaits) ++place.tally->counts.waiting;
}

bool PauseLedger::pod_waits(Id id, const Pause& pause) {
  const auto tally = tally_of(&pause);
  if (!tally) return false;
  Place& place = places_[id];
  const bool was_overdue = place.state != Place::State::kStays;
  set_state(place, Place::State::kStays);
  const bool first = std::exchange(place.tally, tally) != tally;
  if (first) ++tally->counts.spared;
  set_state(place, Place::State::kWaits);
  return first && !was_overdue;
}

bool PauseLedger::pod_goes(Id id) {
  const auto place = places_.find(id);
  if (place == places_.end() || place->second.state == Place::State::kStays) return false;
  set_state(place->second, Place::State::kGoes);
  return true;
}

void PauseLedger::pod_stays(Id id) {
  if (const auto place = places_.find(id); place != places_.end())
    set_state(place->second, Place::State::kStays);
}

void PauseLedger::pod_left(Id id, const std::string& key, const Pause* breached) {
  Departure departure{.breached = tally_of(breached), .pod = key};
  if (pod_goes(id)) departure.waited_behind = places_.at(id).tally;
  if (departure.waited_behind || departure.breached) departures_.push_back(std::move(departure));
  places_.erase(id);
}

void PauseLedger::pod_lost(const Pause& pause) {
  if (const auto tally = tally_of(&pause)) ++tally->counts.lost;
}

Pauses PauseLedger::current(Time now) const {
  Pauses all = pauses_;
  for (Pause& pause : all) {
    const Tally& tally = *tallies_.at(pause.uid);
    pause.counts = tally.counts;
    pause.counts.spared = std::max(pause.counts.spared, tally.spared_at_least);
    if (pause.is_over(now)) pause.ended = pause.end_by(now);
    pause.begun = pause.from && pause.has_begun(now);
  }
  return all;
}

void PauseKeeper::step() {
  just_read_.reset();
  const Time now = leader_.api.now();
  if (has_read() && std::exchange(journalled_, now) != now)
    journal_.review(stored(), leader_.current().last_led, now);
  if (ledger_.awaits_list()) read_soon();
  if (poll_.is_due()) ledger_.list_begins();
  poll_.step([](Api& api, const Call& terms) { return list_pauses(api, terms).value_or(Pauses()); },
             [this, created = created_](Pauses pauses, const ApiError* failure, Time asked) {
               leader_.troubles.note(LeaderTask::kReadPauses, "Pauses", failure);
               error_ = failure == nullptr ? "" : failure->what();
               if (failure != nullptr) return asked + 1;
               // A Pause that was made meanwhile would seem to have been deleted.
               if (created != created_) return asked;
               take(std::move(pauses), asked);
               return asked + kBetweenIdleLists;
             });
}

void PauseKeeper::take(Pauses pauses, Time asked) {
  std::map<std::string_view, const Pause*> before;
  for (const Pause& pause : stored()) before[pause.uid] = &pause;
  for (const Pause& pause : pauses) {
    const auto known = before.extract(pause.uid);
    const bool is_new = !known || known.mapped()->generation != pause.generation;
    if (!is_new || pause.flaw.empty() || pause.is_over(asked)) continue;
    const std::string error = "Pause " + pause.name + " covers more than it says: " + pause.flaw;
    report_(
        {.what = "evictor", .fields = {{"error", error}}, .level = GuardEvent::Level::kWarning});
  }
  // A wait for budgets counts from the end of a pause, so remember when a Pause was deleted.
  for (const auto& [uid, pause] : before) {
    if (deleted_.size() == kMostDeletedRemembered) deleted_.erase(deleted_.begin());
    Pause& gone = deleted_.emplace_back(*pause);
    gone.ended = pause->end_by(leader_.api.now());
    gone.labelled_ended = pause->enforced_until(leader_.api.now());
  }
  for (const std::string& pod : ledger_.take(std::move(pauses), asked))
    report_(GuardEvent::lost(pod));
  journalled_ = 0;
  just_read_ = asked;
  publish();
}

void PauseKeeper::publish() {
  Pauses all = stored();
  all.insert(all.end(), owed_.begin(), owed_.end());
  all.insert(all.end(), deleted_.begin(), deleted_.end());
  ClusterView& view = leader_.current();
  if (view.unread.pauses || !std::ranges::equal(all, *view.pauses, decides_the_same)) {
    next_expiry_ = 0;
  }
  view.unread.pauses = false;
  view.pauses = std::make_shared<const Pauses>(std::move(all));
}

uint64_t PauseKeeper::revision() {
  const ClusterView& view = leader_.current();
  if (view.now < next_expiry_) return revision_;
  next_expiry_ = kUnknownTime;
  for (const Pause& pause : *view.pauses) {
    if (pause.is_scheduled(view.now)) next_expiry_ = std::min(next_expiry_, pause.from.value_or(0));
    if (pause.in_force(view.now))
      next_expiry_ = std::min(next_expiry_, pause.until.value_or(kUnknownTime));
  }
  return ++revision_;
}

void PauseKeeper::create(const Pauses& owed) {
  if (!std::ranges::equal(owed, owed_, decides_the_same)) {
    owed_ = owed;
    publish();
  }
  const Time now = leader_.api.now();
  std::erase_if(create_failed_, [&](const auto& each) { return each.second != now; });
  for (const Pause& pause : owed) {
    if (create_failed_.contains(pause.name)) continue;
    const auto write = [pause](Api& api, const Call& terms) {
      return std::optional(create_pause(api, pause, terms));
    };
    creations_.start("Pause " + pause.name, write, [this, pause](std::optional<Pause> made) {
      read_soon();
      if (!made) {
        create_failed_[pause.name] = leader_.api.now();
        return;
      }
      ++created_;
      ledger_.add(*std::move(made));
      publish();
      report_(GuardEvent::about("paused", "pause", pause.name, pause.reason));
    });
  }
}

void PauseKeeper::start_write(const Pause& pause, const Call& write,
                              const std::optional<GuardEvent>& news) {
  const auto unless_gone = [write](Api& api, const Call& terms) {
    const Call call = terms.write(write.method, write.path, write.body, write.content_type);
    return unless_status(404, [&] { api.send(call); });
  };
  writes_.start("Pause " + pause.name, unless_gone, [this, news](bool written) {
    read_soon();
    if (written && news) report_(*news);
  });
}

void PauseKeeper::write(const Pauses& wanted) {
  const ClusterView& view = leader_.current();
  const Time now = view.now;
  // What changes whether a Pause is enforced goes before the tidying of ended ones.
  for (size_t i = 0; i < wanted.size(); ++i) {
    const Pause& is = stored()[i];
    const Pause& next = wanted[i];
    if (!is.ended && is.labelled_ended) {
      // Someone copied an ended Pause with its label, which would keep the copy from being
      // enforced.
      start_write(is, ended_label_patch(is, std::nullopt));
    } else if (next.counts != is.counts || next.begun != is.begun || next.ended != is.ended ||
               next.down != is.down || next.outage_closed() != is.outage_closed()) {
      start_write(is, status_patch(is, next),
                  is.outage_closed() ? std::nullopt : news_of_closing(next));
    }
  }
  for (const Pause& pause : stored()) {
    if (!pause.ended) continue;
    // A GitOps tool would make a cancelled Pause again, so it stays until its time has passed.
    const Time last =
        pause.from ? std::max(*pause.ended, pause.until.value_or(*pause.from)) : *pause.ended;
    if (pause.made_by_reprieve && last + kEndedPausesLast < now &&
        !stands_for_outage(pause, view.policy->guard)) {
      start_write(pause, deletion_of(pause));
    } else if (!pause.labelled_ended) {
      start_write(pause, ended_label_patch(pause, now));
    }
  }
}

}  // namespace reprieve
