#include "cli/print/plan_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writing.h"
#include "base/text.h"
#include "cli/print/output.h"
#include "policy/change/authorship.h"
#include "policy/guard/replicas.h"

namespace reprieve {
namespace {

std::vector<std::string_view> names_of(const Cautions& cautions) {
  return mapped(cautions, [](Caution each) { return kCautionNames.at(static_cast<size_t>(each)); });
}

std::string if_changed(const std::string& before, const std::string& after) {
  return before == after ? "" : before + " -> " + after;
}

std::string hold_text(const EvictionSettings& settings) {
  const std::string_view source = hold_source(settings);
  if (source.empty()) return "none";
  return source == "unknown" ? "held" : std::string(source) + "'s";
}

std::string eviction_text(const Plan& plan, Time now) {
  const auto when = [&](const std::optional<Time>& time) -> std::string {
    return time ? from_now(std::max(*time, now), now) : "none";
  };
  const auto& had = plan.old_deadline;
  if (!had && !plan.new_deadline) return "";
  const std::string before = had ? certainty_mark(*had) + when(had->nominal) : "none";
  return had && had->nominal == plan.new_deadline ? before
                                                  : before + " -> " + when(plan.new_deadline);
}

constexpr size_t kMostWarnings = 10;
// A note that more pods than this have in common is printed once, with their number.
constexpr size_t kMostWithOneNote = 10;
// The controller takes a moment to see a write, and deadlines are known to a second.
constexpr Time kCloseCall = 1;

void print_lines(const std::string& heading, const PodLines& lines) {
  if (lines.empty()) return;
  fmt::print("{}\n", heading);
  for (const auto& [pod, why] : lines) say("  {}{}{}", pod, why.empty() ? "" : ": ", why);
}

PodLines with_common_notes_counted(PodLines notes) {
  std::map<std::string, size_t> counts;
  for (const auto& [pod, note] : notes) ++counts[note];
  std::erase_if(notes, [&](const auto& line) { return counts[line.second] > kMostWithOneNote; });
  for (const auto& [note, count] : counts) {
    if (count > kMostWithOneNote) notes.emplace(counted(count, "pod"), note);
  }
  return notes;
}

std::string outcome_json(const Outcome& outcome, std::string_view result,
                         const Cautions& cautions) {
  static const Policy kDefaults;
  const auto state = [](const EvictionSettings& settings, std::optional<Time> deadline) {
    JsonValue out = json_settings(settings, kDefaults);
    out["evictAt"] = json_time(deadline);
    return out;
  };
  const bool written = outcome.first_written != 0;
  const auto had =
      outcome.old_deadline ? std::optional(outcome.old_deadline->nominal) : std::nullopt;
  return dump_json(json_pod(
      outcome.pod, {{"result", result},
                    {"note", text_or_null(outcome.note)},
                    {"before", state(written ? outcome.before : outcome.pod.settings, had)},
                    {"after", state(outcome.pod.settings, written ? outcome.new_deadline : had)},
                    {"cautions", names_of(cautions)}}));
}

}  // namespace

Cautions cautions_of(const LivePod& pod, const Plan& plan, const ClusterView& view,
                     Surroundings& surroundings, Time now) {
  const NodeRef node = view.node(pod.node);
  Cautions cautions;
  const bool same_deadline = plan.old_deadline && plan.old_deadline->nominal == plan.new_deadline;
  if (plan.new_deadline && view.pause_at(*plan.new_deadline, pod, node.get()) != nullptr) {
    cautions.insert(Caution::kPaused);
  } else if (plan.new_deadline && !same_deadline && *plan.new_deadline <= now) {
    cautions.insert(Caution::kEvictedNow);
  }
  if (plan.earlier || plan.shorter) cautions.insert(Caution::kSooner);
  if (loses_work(pod) && (plan.earlier || has_less_time(Draft(pod.settings), Draft(plan.next))))
    cautions.insert(Caution::kLosesWork);
  if (pod.settings.wants_hold() == true && plan.next.wants_hold() != true &&
      origin_of_hold(pod.settings) == Origin::kAuthor) {
    cautions.insert(Caution::kAuthorsHold);
  }
  if (plan.new_deadline && keeps_pods_terminating(node.get()) &&
      waits(surroundings.succession_of(pod))) {
    cautions.insert(Caution::kStaysTerminating);
  }
  return cautions;
}

TableRow plan_row(const LivePod& pod, const Plan& plan, const Cautions& cautions, Time now) {
  return {pod.key(),
          pod.node,
          if_changed(hold_text(pod.settings), hold_text(plan.next)),
          if_changed(times_text(pod.settings), times_text(plan.next)),
          eviction_text(plan, now),
          joined(names_of(cautions))};
}

void CautionNotes::add(const LivePod& pod, const Plan& plan, const Cautions& cautions,
                       const ClusterView& view) {
  for (const Caution caution : cautions) ++pods_[caution];
  if (cautions.contains(Caution::kLosesWork)) lose_work_.insert(workload_key(pod));
  if (!plan.new_deadline) return;
  if (const Pause* pause = view.pause_at(*plan.new_deadline, pod, view.node(pod.node).get()))
    pauses_.insert(pause->name);
}

void CautionNotes::print(Rights& rights) const {
  // In the order of Caution.
  constexpr std::array<std::string_view, 5> kSentences{
      "The new deadline has passed for {}, which will be EVICTED NOW.",
      "{} would go SOONER than before. set --no-earlier leaves such pods alone.",
      "This lifts the AUTHOR'S OWN HOLD on {}. undo lifts only the holds that were added later.",
      "{} will stay Terminating once evicted, until the node is back or is fenced.",
      "Pause {1} keeps {0} past the new deadline. To let them go, run kubectl reprieve resume {2} "
      "--only, and select them{3}."};
  for (const auto& [caution, count] : pods_) {
    if (caution == Caution::kLosesWork) continue;
    const std::string sentence =
        fmt::format(fmt::runtime(kSentences.at(static_cast<size_t>(caution))),
                    counted(count, "pod"), first_few(pauses_, 3), joined(pauses_, " "),
                    rights.note(pauses_.empty() ? Right::kNone : Right::kPatchPauses));
    fmt::print("{}\n",
               paint(caution == Caution::kEvictedNow ? Colour::kRed : Colour::kYellow, sentence));
  }
  if (!lose_work_.empty()) print_loses_work(lose_work_);
}

void print_loses_work(const std::set<std::string>& workloads) {
  fmt::print("{}\n", paint(Colour::kYellow,
                           "These may lose work or data when they are evicted, and their time "
                           "gets shorter: " +
                               printable(first_few(workloads, 10)) + '.'));
}

void Summary::add(const Outcome& outcome, const Cautions& cautions) {
  for (const std::string& warning : outcome.warnings) {
    if (warnings_.size() < kMostWarnings || warnings_.contains(warning)) ++warnings_[warning];
  }
  const std::string_view result = file(outcome);
  if (as_json_ && !result.empty()) json_pods_.push_back(outcome_json(outcome, result, cautions));
}

std::string_view Summary::file(const Outcome& outcome) {
  using enum Outcome::Result;
  const LivePod& pod = outcome.pod;
  const bool at_risk = outcome.old_deadline && pod.is_running();
  if (outcome.result == kChanged) return file_changed(outcome);
  if (outcome.result == kAlready) {
    ++already_;
    if (outcome.note.empty()) return "";
    notes_.emplace(pod.key(), outcome.note);
    return "unchanged";
  }
  if (outcome.result == kLeftAlone && !selection_.names(pod) && !at_risk) {
    ++left_alone_;
    ++why_left_alone_[outcome.note];
    return "";
  }
  (outcome.result == kUnfinished ? unfinished_ : not_changed_).emplace(pod.key(), outcome.note);
  return outcome.result == kUnfinished ? "unfinished" : "failed";
}

std::string_view Summary::file_changed(const Outcome& outcome) {
  const std::string pod = outcome.pod.key();
  ++changed_;
  if (!outcome.note.empty()) notes_.emplace(pod, outcome.note);
  // Only a hold can come too late unnoticed, since the controller confirms each retime.
  if (!outcome.old_deadline || outcome.new_deadline) return "changed";
  const Deadline& had = *outcome.old_deadline;
  if (had.nominal <= outcome.first_written + kCloseCall) {
    too_late_.emplace(pod, "it was due at " + format_time(had.nominal));
    return "too-late";
  }
  if (had.earliest <= outcome.first_written + kCloseCall)
    start_unknown_.emplace(pod, explain(had.why));
  return "changed";
}

void Summary::add_failure(const std::string& what, std::string_view why) {
  not_changed_.emplace(what, why);
  if (!as_json_) return;
  const size_t slash = what.find('/');
  json_pods_.push_back(dump_json(JsonValue{{"namespace", what.substr(0, slash)},
                                           {"name", what.substr(slash + 1)},
                                           {"result", "failed"},
                                           {"note", why}}));
}

void Summary::clear_close_calls(const std::function<bool(const std::string&)>& is_safe) {
  for (PodLines* lines : {&too_late_, &start_unknown_})
    std::erase_if(*lines, [&](const auto& line) { return is_safe(line.first); });
}

int Summary::status() const {
  return too_late_.empty() && not_changed_.empty() && unfinished_.empty() ? kExitFine
                                                                          : kExitFindings;
}

void Summary::print(std::string_view done) const {
  for (const auto& [text, count] : warnings_) {
    warn(count == 1 ? text : fmt::format("{} ({})", text, counted(count, "pod")));
  }
  PodLines left_alone;
  for (const auto& [why, count] : why_left_alone_) left_alone.emplace(counted(count, "pod"), why);
  print_lines("Left alone:", left_alone);
  print_lines("Notes:", with_common_notes_counted(notes_));
  print_lines(paint(Colour::kYellow,
                    "The start of their timers is unknown, so those may have fired already:"),
              start_unknown_);
  print_lines(
      paint(Colour::kRed, "Perhaps too late; a timer that has fired still deletes its pod:"),
      too_late_);
  print_lines(paint(Colour::kRed, "Not changed:"), not_changed_);
  print_lines(paint(Colour::kRed, "Unfinished; run the command again:"), unfinished_);

  const std::string line = fmt::format("{} {}", counted(changed_, "pod"), done) +
                           tallies(", ", {{too_late_.size(), "of them perhaps too late"},
                                          {already_, "already as asked"},
                                          {left_alone_, "left alone"},
                                          {not_changed_.size(), "not changed"},
                                          {unfinished_.size(), "unfinished"}});
  fmt::print("{}\n", paint(status() == kExitFine ? Colour::kGreen : Colour::kRed, line + "."));
}

void Summary::print_json(JsonOutput& json) const {
  json.members({{"counts",
                 {{"changed", changed_},
                  {"tooLate", too_late_.size()},
                  {"unchanged", already_},
                  {"leftAlone", left_alone_},
                  {"failed", not_changed_.size()},
                  {"unfinished", unfinished_.size()}}}});
  json.list("pods", json_pods_, [&](const std::string& text) {
    JsonValue pod = JsonValue::parse(text);
    const std::string key = pod.value("namespace", "") + '/' + pod.value("name", "");
    if (pod["result"] == "too-late" && !too_late_.contains(key)) pod["result"] = "changed";
    return pod;
  });
  json.list("warnings", warnings_, [](const auto& each) { return each.first; });
}

}  // namespace reprieve
