#include "control/retime/change_events.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/text.h"
#include "policy/change/authorship.h"
#include "policy/change/inject.h"

namespace reprieve {
namespace {

std::string_view kind_of(const LastChange& change, const EvictionSettings& before,
                         const EvictionSettings& after) {
  if (change.command == LastChange::kUndo) return "Undone";
  const auto held = [](const EvictionSettings& settings) {
    return int{settings.state->held} + int{settings.state->held_by_policy} +
           int{settings.wants_hold() == true};
  };
  if (held(before) == held(after) || before.evict_after != after.evict_after) return "Retimed";
  return held(after) > held(before) ? "Held" : "Released";
}

ChangeRecord change_record(const LastChange& change, const EvictionSettings& before,
                           const EvictionSettings& after) {
  const auto text = [](const EvictionSettings& each) {
    return with_hold(each, printable(times_text(each), 200));
  };
  return {change, text(before), text(after), kind_of(change, before, after)};
}

std::vector<TaintTime> changed_times(const Draft& before, const State& after) {
  std::vector<TaintTime> changed;
  for (const auto* record : {&after.set, &after.chosen}) {
    for (const auto& [key, time] : *record) {
      if (resting_time(before, key) != time) changed.push_back({key, time});
    }
  }
  return changed;
}

// "held", "not-ready 1h, unreachable 1h; eviction at ... instead of ..."
std::string describe_change(const Outcome& outcome) {
  const Draft before(outcome.before);
  const Draft after(outcome.pod.settings);
  std::vector<std::string> parts;
  if (after.state.held != before.state.held)
    parts.emplace_back(after.state.held ? "held" : "released");
  if (after.state.held_by_policy != before.state.held_by_policy)
    parts.emplace_back(after.state.held_by_policy ? "held by the policy"
                                                  : "released by the policy");
  if (const auto times = changed_times(before, after.state); !times.empty())
    parts.push_back(each_time_text(times));
  const auto& was = outcome.old_deadline;
  const auto& is = outcome.new_deadline;
  if (is && (!was || is != was->nominal)) {
    parts.push_back("eviction at " + format_time(*is) +
                    (was ? " instead of " + format_time(was->nominal) : ""));
  } else if (was && !is) {
    parts.push_back("eviction at " + format_time(was->nominal) + " cancelled");
  }
  return parts.empty() ? "same times, recorded again" : joined(parts, "; ");
}

}  // namespace

std::string ChangeRecord::message() const {
  const auto when = [](std::optional<Time> time) { return time ? format_time(*time) : "none"; };
  std::string text =
      fmt::format("{} by {}: {} -> {}", change.command,
                  change.by.empty() ? "an unknown user" : change.by, old_time, new_time);
  if (old_deadline != new_deadline)
    text += fmt::format("; eviction {} -> {}", when(old_deadline), when(new_deadline));
  return change.reason.empty() ? text : text + "; reason: " + change.reason;
}

std::optional<ChangeRecord> record_of_write(const EvictionSettings& before,
                                            const EvictionSettings& after, std::string_view user,
                                            Time now) {
  const auto& last = after.state->last_change;
  const auto& retime = after.state->retime;
  LastChange change{.at = now, .by = printable(user, LastChange::kLongestText)};
  if (last && last != before.state->last_change) {
    change.command = printable(last->command, 16);
    change.reason = printable(last->reason, LastChange::kLongestText);
  } else if (after.evict != before.evict || after.evict_after != before.evict_after) {
    change.command = LastChange::kAnnotate;
  } else if (retime && !before.state->retime) {
    change.command = "move";
  } else {
    return std::nullopt;
  }
  ChangeRecord record = change_record(change, before, after);
  if (retime) record.new_deadline = retime->deadline;
  return record;
}

PodEvent change_event(const LivePod& pod, const ChangeRecord& record) {
  return {{pod.ns, pod.name},
          pod.uid,
          std::string(record.kind),
          record.message(),
          "change-" + pod.resource_version};
}

PodEvent reconciled_event(const Outcome& outcome) {
  const LivePod& pod = outcome.pod;
  const bool whole = outcome.result == Outcome::Result::kChanged;
  std::string message = whole ? describe_change(outcome) : "not finished";
  if (!outcome.note.empty()) message += ": " + outcome.note;
  const std::string rule = pod.settings.state->rule;
  if (!rule.empty()) message = "Rule " + rule + ": " + message;
  return {.pod = {pod.ns, pod.name},
          .uid = pod.uid,
          .reason = whole ? "Reconciled" : "ReconcileUnfinished",
          .message = message,
          .type = whole ? "Normal" : "Warning"};
}

PodEvent command_event(const LastChange& change, const Outcome& outcome) {
  ChangeRecord record = change_record(change, outcome.before, outcome.pod.settings);
  if (outcome.old_deadline) record.old_deadline = outcome.old_deadline->nominal;
  record.new_deadline = outcome.new_deadline;
  PodEvent event = change_event(outcome.pod, record);
  // The webhook names its own Event after the version before an edit, which may be this one.
  event.occasion += "-done";
  if (outcome.result != Outcome::Result::kChanged)
    event.message += "; not finished: " + outcome.note;
  return event;
}

std::string write_events(Api& api, std::span<const PodEvent> events, int parallel) {
  constexpr int kLongestRun = 16;
  std::atomic<size_t> next = 0;
  std::atomic<size_t> written = 0;
  std::atomic<int> run = 0;
  std::once_flag failed;
  std::string first_cause;
  const auto work = [&] {
    for (size_t i = next++; i < events.size() && run < kLongestRun; i = next++) {
      try {
        write_event(api, events[i], {});
        ++written;
        run = 0;
      } catch (const ApiError& error) {
        ++run;
        std::call_once(failed, [&] { first_cause = error.what(); });
      }
    }
  };
  std::vector<std::jthread> workers(std::min<size_t>(parallel, events.size()));
  for (std::jthread& worker : workers) worker = std::jthread(work);
  workers.clear();
  const size_t left = events.size() - written;
  return left == 0 ? "" : fmt::format("{} got no Event: {}", counted(left, "pod"), first_cause);
}

}  // namespace reprieve
