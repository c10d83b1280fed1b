// `explain`: why a pod has its times, and what a failure of its node would do.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "cli/print/json_output.h"
#include "cli/print/output.h"
#include "policy/change/authorship.h"
#include "policy/model/pod.h"
#include "report/command_view.h"
#include "report/forecast.h"
#include "report/pod_outlook.h"
#include "report/pod_review.h"
#include "report/surroundings.h"

namespace reprieve {
namespace {

struct Explanation {
  LivePod pod;
  std::vector<TaintTime> times;
  std::optional<PodReview> review;  // Nothing if the policy is unknown.
  std::vector<PassedRule> passed;
  PodOutlook now;
  PodOutlook failed;  // If its node went silent now, unless it is down already.
  Time failed_at = 0;
  const Pause* pause = nullptr;
  std::vector<const Pause*> scheduled;  // Those that will cover it.
  SpareTerms spare{kSpareUnread};
};

bool is_node_down(const Forecast& forecast) {
  return forecast.node && (forecast.node->has_builtin_taint() || forecast.node->has_failed());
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
  if (forecast.gets_no_taint) return "it stays: no taint will come";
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
  const bool is_past = deadline->nominal < now;
  if (pause == nullptr)
    return (is_past ? "it is still there, and was due " : "it is evicted ") + when;
  return fmt::format("it stays: Pause {} covers it {}. Without that it {} {}", pause->name,
                     describe_span(*pause, now), is_past ? "was due" : "is evicted", when);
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
  if (refusal == kSparesOff || !one.review) return "";
  if (refusal) return fmt::format("none: [{}] {}", refusal->code, refusal->text);
  return fmt::format("one {} when its node has been down for {}",
                     audited ? "would start, but for audit mode," : "starts", after.text());
}

std::string replacement_text(const Replacement& next, Time now) {
  if (next.starts == kUnknownTime) return "none is in sight";
  if (next.by_spare && next.starts < now) return "its spare has begun";
  return (next.by_spare ? "a spare starts " : "one may start ") +
         from_now(std::max(next.starts, now), now);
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
  if (one.pause != nullptr) line("Pause", one.pause->name + ' ' + describe_span(*one.pause, now));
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
    line("If node fails", outlook_text(one, one.failed, one.failed_at));
  if (const TaintOutlook* slow = one.now.taint_outlook;
      one.now.awaits_taint && slow != nullptr && !slow->text.empty())
    line("Taint", slow->text);
  // What a live node's taint does is certain, and comes before a failure that is only supposed.
  const bool is_real = is_down || one.now.deadline;
  if (const auto& next = is_real ? one.now.replacement : one.failed.replacement) {
    line("Replacement", replacement_text(*next, is_real ? now : one.failed_at));
    for (const auto& [code, cause, needs] : next->held_up_by) {
      if (!contains(one.failed.concerns, cause, &Concern::text))
        line("", fmt::format("[{}] {}", code, cause));
    }
  }
  if (const std::string unread = one.now.unread.text(); !unread.empty() && !is_unknown)
    line("Not read", unread + ", so that may be wrong");
  for (const Concern& concern : one.failed.concerns)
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
          {"reason", text_or_null(explain(deadline->why))}};
}

JsonValue explanation_json(const Explanation& one, const Policy& policy, Time now) {
  const auto passed_json = [](const PassedRule& each) {
    return JsonValue{{"rule", each.rule}, {"why", each.why}};
  };
  const auto bounds_json = [](const PodReview& review) -> JsonValue {
    if (review.rule.empty()) return nullptr;
    return {{"minSeconds", review.min.seconds()}, {"maxSeconds", json_seconds(review.max)}};
  };
  const auto change_json = [](const LastChange& last) -> JsonValue {
    return {{"command", last.command},
            {"by", text_or_null(last.by)},
            {"at", format_time(last.at)},
            {"reason", text_or_null(last.reason)}};
  };
  const auto replacement_json = [](const Replacement& next) -> JsonValue {
    return {{"startsAt", json_time(next.starts)},
            {"bySpare", next.by_spare},
            {"heldUpBy", mapped(next.held_up_by, &Concern::code)}};
  };
  const auto concern_json = [](const Concern& each) {
    return JsonValue{{"code", each.code}, {"message", each.text}};
  };
  const State& state = *one.pod.settings.state;
  JsonValue out =
      json_pod(one.pod, {{"rule", text_or_null(one.review ? one.review->rule : state.rule)},
                         {"passedOver", mapped(one.passed, passed_json)}});
  out.update(json_settings(one.pod.settings, policy));
  out.update({{"pause", json_if(one.pause, &Pause::name)},
              {"scheduledPauses", mapped(one.scheduled, &Pause::name)},
              {"bounds", json_if(one.review, bounds_json)},
              {"spare", json_spare_terms(one.spare)},
              {"setAsideSince", one.pod.aside ? json_time(one.pod.aside->since) : JsonValue()},
              {"isSpare", one.pod.is_spare()},
              {"lastChange", json_if(state.last_change, change_json)},
              {"eviction", forecast_json(one.now, now)},
              {"unread", text_or_null(one.now.unread.text())},
              {"ifNodeFails", forecast_json(one.failed, one.failed_at)},
              {"replacement", json_if(one.now.replacement, replacement_json)},
              {"concerns", mapped(one.failed.concerns, concern_json)}});
  return out;
}

void print_explanations(const Selection& selection,
                        const std::function<Explanation(PodStore::Id)>& explanation_of, Time now) {
  Rights rights(selection.caller().api, selection.ns());
  std::map<std::string, std::vector<PodStore::Id>> alike;
  selection.pods().for_each([&](PodStore::Id id) {
    const Explanation one = explanation_of(id);
    alike[printable(workload_key(one.pod)) + '\n' + explanation_text(one, now, rights)].push_back(
        id);
  });
  const char* separator = "";
  for (const auto& [text, ids] : alike) {
    const LivePod first = selection.pods().get(ids[0]);
    const std::string others =
        ids.size() > 1 ? fmt::format(", and {} more like it", ids.size() - 1) : "";
    fmt::print("{}", std::exchange(separator, "\n"));
    say("{}{} on {}{}", first.key(), first.owner_kind.empty() ? "" : " of " + workload_of(first),
        first.node.empty() ? "no node yet" : first.node, others);
    fmt::print("{}", text.substr(text.find('\n') + 1));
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
  const SupposedCluster cluster(view, read_known_nodes(read), std::nullopt);
  // The cluster if just that node went silent. An unbound pod is supposed to be on a plain node.
  std::map<std::string, SupposedCluster> with_failed_node;
  const auto if_it_fails = [&](const std::string& name) -> const SupposedCluster& {
    const NodeRef node =
        view.node(name) ? view.node(name) : std::make_shared<const Node>(Node{name});
    return with_failed_node
        .try_emplace(name, view, KnownNodes{{{name, node}}},
                     WhatIf{typical_taint(kUnreachable), always(true)})
        .first->second;
  };
  const Pauses scheduled = scheduled_pauses(view);
  Surroundings surroundings(selection);
  const Time now = view.now;

  const auto explanation_of = [&](PodStore::Id id) {
    Explanation one{selection.pods().get(id)};
    const LivePod& pod = one.pod;
    const NodeRef node = selection.node(pod.node);
    one.times = taint_times(pod.settings, *view.policy);
    if (read.policy() != nullptr) {
      const PolicyView policy = view.policy_for(pod);
      one.review = review_pod(pod, node.get(), policy, now);
      one.spare = surroundings.spare_terms_of(pod, view);
      if (!one.review->rule.empty()) one.passed = rules_passed_over(pod, node.get(), policy);
    }
    one.now = outlook_of(pod, cluster, surroundings);
    const bool is_real = is_node_down(one.now) || one.now.kind == Verdict::Kind::kUnknown;
    const SupposedCluster& failed = is_real ? cluster : if_it_fails(pod.node);
    one.failed = is_real ? one.now : outlook_of(pod, failed, surroundings);
    one.failed_at = failed.view().now;
    if (!one.failed.fenced) one.pause = view.pause_at(now, pod, one.failed.node.get());
    for (const Pause& pause : scheduled) {
      if (view.guards(pod.ns) && pause.scope.covers(pod, node.get()))
        one.scheduled.push_back(&pause);
    }
    return one;
  };
  json.members({{"now", format_time(now)}});
  json.list("pods", [&](const auto& add) {
    selection.pods().for_each(
        [&](PodStore::Id id) { add(explanation_json(explanation_of(id), *view.policy, now)); });
  });
  json.end();
  if (!json) print_explanations(selection, explanation_of, now);
  if (!json && selection.is_empty()) say("No pods are selected {}.", selection.where());
  return report_gaps(selection);
}

}  // namespace reprieve
