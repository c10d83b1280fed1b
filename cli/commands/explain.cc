// `explain`: why a pod has its times, and what a failure of its node would do.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "cli/print/json_output.h"
#include "cli/print/output.h"
#include "cli/print/pause_report.h"
#include "control/inspect/claims_and_budgets.h"
#include "control/inspect/outage_forecast.h"
#include "control/inspect/spare_outlook.h"
#include "policy/admission/concerns.h"
#include "policy/admission/pod_review.h"
#include "policy/change/authorship.h"
#include "policy/model/workload.h"

namespace reprieve {
namespace {

struct Explanation {
  LivePod pod;
  std::vector<TaintTime> times;
  std::optional<PodReview> review;  // Nothing if the policy is unknown.
  std::vector<PassedRule> passed;
  Forecast now;
  Forecast failed;  // If its node went silent now, unless it is down already.
  const Pause* pause = nullptr;
  std::vector<const Pause*> scheduled;  // Those that will cover it.
  std::vector<Concern> concerns;
  std::string taint_outlook;  // If it waits for a taint that is slow to come.
  SpareTerms spare{NoSpare::kUnread};
};

bool is_node_down(const Forecast& forecast) {
  return has_builtin_taint(forecast.taints()) || forecast.is_on_failed_node();
}

std::string origin_text(Origin origin) {
  if (origin == Origin::kUnknown) return "with no record of by whom";
  return origin == Origin::kAuthor ? "by its author" : "on the running pod; undo takes it back";
}

std::string source_text(const TaintTime& time, const EvictionSettings& settings) {
  switch (time.source) {
    case TimeSource::kAnnotation:
      return "annotation: reprieve/evict-after, set " + origin_text(origin_of_time(settings));
    case TimeSource::kRule:
      return "rule: " + settings.state->rule;
    case TimeSource::kDefault:
      return "default: the API server's";
    case TimeSource::kUntolerated:
      return "untolerated: no toleration matches";
    case TimeSource::kAuthor:
      break;
  }
  return "author: the pod's own toleration";
}

std::string rule_text(const Explanation& one) {
  const Pod& pod = one.pod;
  if (!pod.left_alone().empty()) return "none: " + std::string(pod.left_alone());
  if (!one.review) return "unknown without the policy";
  if (one.review->rule.empty()) return "none: its namespace is exempt";
  return one.review->rule + (one.review->audited ? ", which only audits" : "") +
         (one.review->out_of_bounds ? "; the pod is outside its bounds" : "");
}

std::string bounds_text(const PodReview& review) {
  if (review.max.is_never())
    return review.min > EvictAfter(0) ? "at least " + review.min.text() : "none";
  return fmt::format("{} to {}, and no hold", review.min.text(), review.max.text());
}

std::string outlook_text(const Explanation& one, const Forecast& forecast, Time now) {
  const auto& deadline = forecast.deadline;
  if (forecast.kind == Verdict::Kind::kUnknown) return "unknown: its node could not be read";
  if (forecast.no_taint != nullptr) return "it stays: no taint will come";
  if (!deadline) return one.pod.settings.state->any_hold() ? "it stays: it is held" : "it stays";
  const std::string taint(short_taint_name(forecast.taints()[deadline->taint].key));
  const std::string when =
      deadline->why == Doubt::kHypothetical
          ? fmt::format("{} after the taint {} lands", EvictAfter(deadline->nominal - now).text(),
                        taint)
          : fmt::format("{}{} ({}), for {}", certainty_mark(*deadline),
                        from_now(deadline->nominal, now), format_time(deadline->nominal), taint);
  if (forecast.escapes_pause) return "its DaemonSet deletes it in spite of the pause, for " + taint;
  const Pause* pause = one.pause != nullptr ? one.pause : forecast.pause;
  if (pause == nullptr) return "it is evicted " + when;
  return fmt::format("it stays: Pause {} covers it {}. Without that it is evicted {}", pause->name,
                     describe_span(*pause, now), when);
}

// Empty if no rule gives it one, as in a cluster that has no spares at all.
std::string spare_text(const Explanation& one) {
  const auto& [refusal, after, count_flaps_within, audited] = one.spare;
  if (const auto& aside = one.pod.aside; aside && one.pod.is_running()) {
    return fmt::format(
        "it has been set aside for one since {}, and is taken back when its node is well{}",
        format_time(aside->since),
        aside->flapping ? " and has been for " + count_flaps_within.text() : "");
  }
  if (one.pod.is_spare())
    return "it is one, and goes if the pod that it stands in for is taken back";
  if (refusal == NoSpare::kOff || !one.review) return "";
  if (refusal) return fmt::format("none: [{}] {}", name_of(*refusal), explain(*refusal));
  return fmt::format("one {} when its node has been down for {}",
                     audited ? "would start, but for audit mode," : "starts", after.text());
}

// All but the pod's name and node, so that replicas that agree are printed once.
std::string explanation_text(const Explanation& one, Time now, Rights& rights) {
  std::string text;
  size_t width = 14;
  for (const TaintTime& each : one.times)
    width = std::max(width, short_taint_name(each.key).size());
  const auto line = [&](std::string_view topic, const std::string& what) {
    text += fmt::format("  {:{}} {}\n", printable(topic), width, printable(what));
  };
  const EvictionSettings& settings = one.pod.settings;
  line("Rule", rule_text(one));
  for (const auto& [rule, why] : one.passed) line("", fmt::format("not {}: {}", rule, why));
  for (const TaintTime& each : one.times) {
    line(short_taint_name(each.key),
         fmt::format("{:7} {}", each.time.text(), source_text(each, settings)));
  }
  if (one.review && one.review->enforced &&
      times_text(*one.review->enforced) != times_text(one.times)) {
    line(one.review->audited ? "Once enforced" : "After sync", times_text(*one.review->enforced));
  }
  if (one.review && !one.review->rule.empty()) line("Bounds", bounds_text(*one.review));
  if (one.review && one.review->respect_budgets_for > EvictAfter(0))
    line("Budgets", "may delay it for " + one.review->respect_budgets_for.text() + " while Ready");
  if (one.review && !one.review->force_delete_after.is_never())
    line("Force delete", "after " + one.review->force_delete_after.text() + " stuck Terminating");
  if (const std::string spare = spare_text(one); !spare.empty()) line("Spare", spare);
  if (settings.state->held) line("Hold", "held " + origin_text(origin_of_hold(settings)));
  if (settings.state->held_by_policy) line("Hold", "held by the policy's hold: true");
  if (one.pause != nullptr) line("Pause", one.pause->name + ' ' + describe_end(*one.pause, now));
  if (one.pause != nullptr && one.pod.owner_kind == "DaemonSet")
    line("", "its DaemonSet still deletes it for a NoExecute taint that it does not tolerate");
  for (const Pause* pause : one.scheduled)
    line("Pause", pause->name + " is scheduled " + describe_span(*pause, now));
  if (const auto& last = settings.state->last_change) {
    line("Last change",
         fmt::format("{} by {} at {}{}{}", last->command,
                     last->by.empty() ? "an unknown user" : last->by, format_time(last->at),
                     last->reason.empty() ? "" : ": ", last->reason));
  }
  const bool is_down = is_node_down(one.now);
  const bool is_unknown = one.now.kind == Verdict::Kind::kUnknown;
  if (!one.pod.is_running()) {
    line("Now", one.pod.facts.terminating ? "it is terminating" : "it has finished");
  } else if (is_down || one.now.deadline || is_unknown) {
    line("Now", (is_down ? "its node is down, and " : "") + outlook_text(one, one.now, now));
  }
  if (one.pod.is_running() && !is_down && !is_unknown)
    line("If node fails", outlook_text(one, one.failed, now));
  if (!one.taint_outlook.empty()) line("Taint", one.taint_outlook);
  if (const std::string unread = one.now.unread.text(); !unread.empty() && !is_unknown)
    line("Not read", unread + ", so that may be wrong");
  for (const Concern& concern : one.concerns)
    line("Concern",
         fmt::format("[{}] {}{}", concern.code, concern.text, rights.note(concern.remedy_needs)));
  return text;
}

JsonValue forecast_json(const Forecast& forecast, Time now) {
  const auto& deadline = forecast.deadline;
  if (!deadline) return nullptr;
  return {{"evictAt", format_time(deadline->nominal)},
          {"secondsLeft", std::max<Time>(deadline->nominal - now, 0)},
          {"taint", forecast.taints()[deadline->taint].key},
          {"reason", json_text(explain(deadline->why))}};
}

JsonValue explanation_json(const Explanation& one, const Policy& policy, Time now) {
  JsonValue out = json_pod(one.pod);
  out["rule"] = json_text(one.review ? one.review->rule : one.pod.settings.state->rule);
  out["passedOver"] = JsonValue::array();
  for (const auto& [rule, why] : one.passed)
    out["passedOver"].push_back({{"rule", rule}, {"why", why}});
  out.update(json_settings(one.pod.settings, policy));
  out["pause"] = json_text(one.pause != nullptr ? one.pause->name : "");
  out["scheduledPauses"] = JsonValue::array();
  for (const Pause* pause : one.scheduled) out["scheduledPauses"].push_back(pause->name);
  out["bounds"] = nullptr;
  if (const auto& review = one.review; review && !review->rule.empty()) {
    out["bounds"] = {
        {"minSeconds", review->min.seconds()},
        {"maxSeconds", review->max.is_never() ? JsonValue() : JsonValue(review->max.seconds())}};
  }
  out["spare"] = json_spare_terms(one.spare);
  out["setAsideSince"] = one.pod.aside ? json_time(one.pod.aside->since) : JsonValue();
  out["isSpare"] = one.pod.is_spare();
  out["lastChange"] = nullptr;
  if (const auto& last = one.pod.settings.state->last_change) {
    out["lastChange"] = {{"command", last->command},
                         {"by", json_text(last->by)},
                         {"at", format_time(last->at)},
                         {"reason", json_text(last->reason)}};
  }
  out["eviction"] = forecast_json(one.now, now);
  out["unread"] = json_text(one.now.unread.text());
  out["ifNodeFails"] = forecast_json(one.failed, now);
  out["concerns"] = JsonValue::array();
  for (const Concern& concern : one.concerns)
    out["concerns"].push_back({{"code", concern.code}, {"message", concern.text}});
  return out;
}

void print_explanations(const Selection& selection,
                        const std::function<Explanation(PodStore::Id)>& explanation_of, Time now) {
  Rights rights(selection.caller().api, selection.ns());
  std::map<std::string, std::vector<PodStore::Id>> alike;
  selection.pods().for_each([&](PodStore::Id id) {
    const Explanation one = explanation_of(id);
    alike[printable(one.pod.ns + '/' + workload_of(one.pod)) + '\n' +
          explanation_text(one, now, rights)]
        .push_back(id);
  });
  const char* separator = "";
  for (const auto& [text, ids] : alike) {
    const LivePod first = selection.pods().get(ids[0]);
    const std::string others =
        ids.size() > 1 ? fmt::format(", and {} more like it", ids.size() - 1) : "";
    fmt::print("{}{}\n{}", std::exchange(separator, "\n"),
               printable(fmt::format("{}{} on {}{}", first.key(),
                                     first.owner_kind.empty() ? "" : " of " + workload_of(first),
                                     first.node.empty() ? "no node yet" : first.node, others)),
               text.substr(text.find('\n') + 1));
  }
}

}  // namespace

int run_explain(const ViewOptions& options) {
  JsonOutput json(options.output);
  Client client(load_cluster(options.select.cluster));
  const Selection selection(caller_of(client), options.select, {.nodes = false});
  CommandView read(selection);
  read.read_policy_if_any(options.policy, "rules are not explained");
  read.read_guard();
  const ClusterView& view = read.get();
  const TaintOutlooks outlooks = forecast_taints(selection, view, std::nullopt);
  const Pauses scheduled = scheduled_pauses(view);
  Volumes volumes(selection);
  SpareOutlook spares(selection, view);
  const Time now = view.now;
  const Taint silence = typical_taint(kUnreachable);

  const auto explanation_of = [&](PodStore::Id id) {
    Explanation one{selection.pods().get(id)};
    const LivePod& pod = one.pod;
    const NodeRef node = selection.node(pod.node);
    one.times = taint_times(pod.settings, *view.policy);
    if (read.policy() != nullptr) {
      const PolicyView policy = view.policy_for(pod);
      one.review = review_pod(pod, node.get(), policy, now);
      one.spare = spares.terms_for(pod);
      if (!one.review->rule.empty()) one.passed = rules_passed_over(pod, node.get(), policy);
    }
    one.now = forecast(pod, view, nullptr, outlooks);
    if (one.now.awaits_taint && outlooks.contains(pod.node))
      one.taint_outlook = outlooks.at(pod.node).text;
    one.failed = is_node_down(one.now) ? one.now : forecast(pod, view, &silence);
    if (!one.failed.fenced) one.pause = view.pause_at(now, pod, one.failed.node.get());
    for (const Pause& pause : scheduled) {
      if (view.covers(pod) && pause.scope.covers(pod, node.get())) one.scheduled.push_back(&pause);
    }
    one.concerns = concerns_of(pod, one.failed, [&] { return volumes.has_single_attach(pod); });
    return one;
  };
  json.members({{"now", format_time(now)}});
  json.list("pods", [&](const auto& add) {
    selection.pods().for_each(
        [&](PodStore::Id id) { add(explanation_json(explanation_of(id), *view.policy, now)); });
  });
  json.end();
  if (!json) print_explanations(selection, explanation_of, now);
  if (!json && selection.is_empty()) fmt::print("No pods are selected {}.\n", selection.where());
  return report_gaps(selection);
}

}  // namespace reprieve
