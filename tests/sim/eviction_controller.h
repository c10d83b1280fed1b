// The taint eviction controller: its timers, its queue of deletions and its Events.
#pragma once

#include <deque>

#include "tests/sim/api_server.h"

namespace reprieve::sim {

// What is wrong with the controller manager.
struct ManagerState {
  // Until then its watches bring nothing, and afterwards only the newest copy. Timers still fire.
  Time lags_until = 0;
  Seconds deletion_delay = 0;
};

class EvictionController {
 public:
  struct Timer {
    Time due = 0;
    Seconds length = 0;
  };
  struct Hooks {
    std::function<void(const StoredPod&, const Timer&)> started = [](auto&, auto&) {};
    std::function<void(size_t slot, const Timer&)> fired = [](size_t, auto&) {};
    // `pod` is empty unless the Event tells of a cancel.
    std::function<void(const std::string& pod, Time stamp)> event = [](auto&, Time) {};
    // False if it is refused.
    std::function<bool(size_t slot)> delete_pod;
  };

  EvictionController(Scene& scene, const ApiServer& server, const ManagerState& manager)
      : scene_(scene), server_(server), manager_(manager) {}

  Hooks hooks;
  int events_to_lose = 0;
  Seconds event_delay = 0;
  bool traced = true;

  void pod_changed(const StoredPod* before, const StoredPod* after);
  void node_changed(const StoredNode& before, const StoredNode& after);
  // Ends every loss and delay of Events.
  void mend();
  bool lags() const { return stopped_ || scene_.now < manager_.lags_until; }
  // It forgets everything, and does nothing until the restart.
  void stop();
  void restart();

  // Does what is due now.
  void run();
  Time next_due() const;

  const std::optional<Timer>& timer(size_t slot) const { return pods_.at(slot).timer; }
  // It saw a change late or not at all, so its timer may not be what the API would suggest.
  bool blurred(size_t slot) const { return pods_.at(slot).blurred; }
  // A timer has fired for this pod since the controller last looked at it.
  bool fired(size_t slot) const { return pods_.at(slot).fired; }
  // It will try to delete the pod, or look at it, without being told anything more.
  bool has_in_mind(size_t slot) const;

 private:
  struct Known {
    std::optional<Timer> timer;
    bool unseen = false;
    bool blurred = false;
    bool fired = false;
  };
  struct Event {
    Time arrives;
    std::string pod;
    Time stamp;
  };
  // By name, and only once, unless the setup has it try again.
  struct Deletion {
    size_t slot;
    Seconds backoff = 1;
  };

  void notice(size_t slot);
  void look_at(size_t slot);
  void cancel(size_t slot);
  void drop_deletions(size_t slot);
  void emit(std::string pod);

  Scene& scene_;
  const ApiServer& server_;
  const ManagerState& manager_;
  std::array<Known, kPodCount> pods_;
  bool stopped_ = false;
  std::deque<Event> events_;
  std::multimap<Time, Deletion> deletions_;
};

}  // namespace reprieve::sim
