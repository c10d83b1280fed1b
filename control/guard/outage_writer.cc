// Stores the leader's Outage records, and takes over those of the leader before it. If the records
// cannot be stored, the leader goes on from memory.

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "control/guard/guard_loop.h"
#include "control/guard/resource_calls.h"
#include "kube/objects/resources.h"

namespace reprieve {
namespace {

constexpr double kOutageWritesPerSecond = 25;
constexpr size_t kMostEndedOutages = 5000;
constexpr Time kEndedOutagesLast = Time{30} * 86400;
constexpr Time kBetweenLoads = 5;
constexpr Time kCountsWait = 60;
constexpr size_t kMostCallsAtOnce = 8;
// While nothing can be stored, the records of outages that have ended are the first to be dropped.
constexpr size_t kMostUnwritten = 10'000;

// When each ended, and its name.
using EndedOutages = std::set<std::pair<Time, std::string>>;

EndedOutages list_ended_outages(Api& api, const Call& terms) {
  EndedOutages ended;
  // One that is damaged must be deleted in its time too, so this reads no more than it needs.
  const auto keep = [&](Json object) {
    if (const auto time = object["status"]["ended"].time())
      ended.emplace(*time, object["metadata"]["name"].string());
  };
  visit_outages(api, {.stop = terms.stop}, fmt::format("!{}", kOpenOutageLabel), ListFrom::kEtcd,
                keep);
  return ended;
}

class OutageWriter final : public GuardTask {
 public:
  using GuardTask::GuardTask;

  void step(Clock::time_point now) override {
    load();
    if (cache().complete()) note_pauses();
    rate_.earn(now, kOutageWritesPerSecond, kOutageWritesPerSecond);
    if (!adopted_ || leader_.api.now() < rests_until_) return;
    ended_poll_.step(
        list_ended_outages, [this](EndedOutages ended, const ApiError* failure, Time asked) {
          ended_.merge(ended);
          const bool worked =
              leader_.troubles.note(LeaderTask::kStoreOutages, "ended Outages", failure);
          return worked ? Poll::kNotAgain : asked + kCountsWait;
        });
    while (rate_.allows() && under_way_ < kMostCallsAtOnce && write_next()) {
    }
  }

 private:
  struct Unwritten {
    OutageRef record;
    bool urgent = false;
  };

  void outage_changed(const OutageRef& record, bool urgent) override {
    std::string& open = open_[record->node];
    if (!record->ended && std::exchange(open, record->name) != record->name)
      to_note_.insert(record->node);
    if (record->ended && (open.empty() || open == record->name)) open_.erase(record->node);

    if (record->ended && unwritten_.size() >= kMostUnwritten) {
      unwritten_.erase(record->name);
      return;
    }
    const auto [entry, is_new] = unwritten_.try_emplace(record->name);
    entry->second.record = record;
    if (urgent && !std::exchange(entry->second.urgent, true)) urgent_.push_back(record->name);
    if (!urgent && is_new) unhurried_.emplace_back(leader_.api.now() + kCountsWait, record->name);
    if (urgent_.size() > 2 * kMostUnwritten)
      std::erase_if(urgent_, [&](const std::string& name) { return !unwritten_.contains(name); });
  }

  // Reads the stored records, and gives them to the cache once that is complete.
  void load() {
    if (loaded_ && cache().complete()) adopt(*std::exchange(loaded_, std::nullopt));
    const auto read = [](Api& api, const Call& terms) {
      // The guard works without the resource, with the leader's memory alone.
      return unless_status(404, [&] { return list_open_outages(api, terms, ListFrom::kEtcd); });
    };
    open_poll_.step(read, [this](auto stored, const ApiError* failure, Time asked) {
      leader_.troubles.note(LeaderTask::kStoreOutages, "Outages", failure);
      loaded_ = std::move(stored);
      // If they cannot be read, the evictor does not wait for them.
      shared_.has_outages = !loaded_;
      return loaded_ ? Poll::kNotAgain : asked + kBetweenLoads;
    });
  }

  void adopt(std::vector<Outage> stored) {
    adopted_ = true;
    shared_.has_outages = true;
    std::ranges::sort(stored, std::greater(), &Outage::began);
    for (const Outage& record : stored) {
      const OutageRef own = cache().outages().find(record.node);
      cache().adopt(record);
      const OutageRef kept = cache().outages().find(record.node);
      if (own && own->name != record.name && (!kept || kept->name != own->name))
        unwritten_.erase(own->name);
      if (kept && *kept == record) unwritten_.erase(record.name);
    }
  }

  // Notes in a few open Outages which pauses cover a pod on the node. That cannot be worked out
  // later, when the pods, the Node or the Pause have gone.
  void note_pauses() {
    constexpr int kNodesInOneTurn = 20;
    if (const uint64_t revision = pauses_.revision();
        std::exchange(revision_, revision) != revision) {
      for (const auto& [node, name] : open_) to_note_.insert(node);
    }
    const ClusterView& view = leader_.current();
    if (std::ranges::none_of(*view.pauses, [&](auto& pause) { return pause.in_force(view.now); }))
      to_note_.clear();
    for (int i = 0; i < kNodesInOneTurn && !to_note_.empty(); ++i) {
      const std::string node = to_note_.extract(to_note_.begin()).value();
      for (const LivePod& pod : pods_on(node)) {
        const Pause* pause = view.pause_at(view.now, pod, cache().node(node).get());
        if (pause != nullptr && pod.is_running()) cache().outages().note_pause(node, pause->name);
      }
    }
  }

  // False if nothing is due.
  bool write_next() {
    const Time now = leader_.api.now();
    if (!urgent_.empty()) {
      store(urgent_.front());
      urgent_.pop_front();
    } else if (!unhurried_.empty() && unhurried_.front().first <= now) {
      store(unhurried_.front().second);
      unhurried_.pop_front();
    } else if (ended_.size() > kMostEndedOutages ||
               (!ended_.empty() && ended_.begin()->first + kEndedOutagesLast < now)) {
      const auto oldest = ended_.extract(ended_.begin()).value();
      start(delete_outage, oldest.second, [this, oldest](bool worked) {
        if (!worked) ended_.insert(oldest);
      });
    } else {
      return false;
    }
    return true;
  }

  void store(const std::string& name) {
    // Two writes of one record could arrive in the wrong order.
    if (!unwritten_.contains(name) || !being_written_.insert(name).second) return;
    const OutageRef record = unwritten_.extract(name).mapped().record;
    start(store_outage, *record, [this, record](bool worked) {
      being_written_.erase(record->name);
      if (worked && record->ended) ended_.emplace(*record->ended, record->name);
      if (!worked)
        unwritten_.try_emplace(record->name, Unwritten{record}).first->second.urgent = true;
      if (value_in(unwritten_, record->name).urgent) urgent_.push_back(record->name);
    });
  }

  template <typename Subject>
  void start(void (*write)(Api&, const Subject&, Call), const Subject& subject,
             const std::function<void(bool worked)>& then) {
    rate_.spend();
    ++under_way_;
    const auto call = [write, subject](Api& api, const Call& terms) {
      write(api, subject, terms);
      return true;
    };
    leader_.workers.ask(leader_.api, call, [this, then](bool worked, const ApiError* failure) {
      --under_way_;
      leader_.troubles.note(LeaderTask::kStoreOutages, "Outages", failure);
      if (!worked) rests_until_ = leader_.api.now() + 2;
      then(worked);
    });
  }

  Poll open_poll_ = leader_.poll();
  std::optional<std::vector<Outage>> loaded_;
  bool adopted_ = false;
  Poll ended_poll_ = leader_.poll();
  EndedOutages ended_;

  uint64_t revision_ = 0;                    // Of the pauses that were noted.
  std::map<std::string, std::string> open_;  // The name of each node's Outage.
  std::set<std::string> to_note_;

  std::unordered_map<std::string, Unwritten> unwritten_;  // By name.
  // Names that may be in `unwritten_`. A record whose counts alone have changed waits for a while.
  std::deque<std::string> urgent_;
  std::deque<std::pair<Time, std::string>> unhurried_;
  std::set<std::string> being_written_;
  RateLimit rate_;
  size_t under_way_ = 0;
  Time rests_until_ = 0;
};

}  // namespace

std::unique_ptr<GuardTask> make_outage_writer(GuardTask::Shared& shared) {
  return std::make_unique<OutageWriter>(shared);
}

}  // namespace reprieve
