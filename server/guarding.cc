#include "server/guarding.h"

#include "control/guard/pauses.h"
#include "kube/client/watch.h"
#include "server/log.h"

namespace reprieve {

Guarding::Guarding(LeaderView& leader, GuardMetrics& metrics, EventQueue& events)
    : metrics_(metrics),
      report_([&metrics, &events](const GuardEvent& event) {
        log_at(static_cast<LogLevel>(event.level), event.what,
               std::vector<LogField>(event.fields.begin(), event.fields.end()));
        if (event.counter != nullptr) metrics.count(*event.counter, event.code);
        if (event.on_pod) events.add(*event.on_pod);
      }),
      loop_(leader, report_),
      // The watch only says when to list again, so an idle leader costs the API server nothing. One
      // that is broken says so every two seconds.
      pause_watch_([this, &api = leader.api](const std::stop_token& stop) {
        const auto ring = [this](const auto&...) { pauses_changed_ = true; };
        follow(
            api, kPausesPath,
            {.changed = ring, .deleted = ring, .listed = ring, .broken = ring, .unreadable = ring},
            stop);
      }) {}

bool Guarding::step() {
  if (pauses_changed_.exchange(false)) loop_.pauses_changed();
  return loop_.step(Clock::now());
}

}  // namespace reprieve
