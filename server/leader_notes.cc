#include "server/leader_notes.h"

#include <algorithm>

namespace reprieve {

LeaseNotes LeaderNotes::next(Json stored, Time now) {
  // A replica that is alive takes over in under 20 s.
  constexpr Time kLongestHandover = 60;
  const std::lock_guard lock(mutex_);
  last_led_ = stored["spec"]["renewTime"].time().value_or(0);
  // The replicas may have been cut off together with every node.
  const bool was_unled = last_led_ != 0 && now > last_led_ + kLongestHandover;
  const Time longest = now + kStragglersReturn;
  Time& until = report_.holds_back_until;
  until = std::clamp(was_unled ? longest : read_node_report(stored).holds_back_until, until,
                     std::max(until, longest));
  const auto [down, nodes] = report_.count;
  return {{kLeaderTroubleAnnotation, trouble_},
          {kNodesDownAnnotation, nodes == 0 ? "" : std::to_string(down)},
          {kNodesCountedAnnotation, nodes == 0 ? "" : std::to_string(nodes)},
          {kHoldsBackAnnotation, until < now ? "" : format_time(until)}};
}

void LeaderNotes::set(std::string trouble, const NodeReport& report) {
  const std::lock_guard lock(mutex_);
  trouble_ = std::move(trouble);
  report_ = {report.count, std::max(report_.holds_back_until, report.holds_back_until)};
}

Time LeaderNotes::holds_back_until() const {
  const std::lock_guard lock(mutex_);
  return report_.holds_back_until;
}

Time LeaderNotes::last_led() const {
  const std::lock_guard lock(mutex_);
  return last_led_;
}

}  // namespace reprieve
