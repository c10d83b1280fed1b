// `list`: the fleet's times, a row for each workload whose pods agree.
#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "cli/print/json_output.h"
#include "cli/print/output.h"
#include "cli/print/plan_table.h"
#include "policy/change/authorship.h"
#include "policy/model/draft.h"
#include "policy/model/pod.h"
#include "report/command_view.h"
#include "report/pod_review.h"
#include "report/surroundings.h"

namespace reprieve {
namespace {

// What a row says of each of its pods. A fleet has few that differ, so each is kept once.
struct Treatment {
  std::string time, source, rule, new_time, new_rule;
  std::optional<NoSpare> no_spare;
  EvictAfter spare_after;
  bool forever = false;
  bool out_of_bounds = false;
  bool audited = false;
  bool loses_work_sooner = false;
  bool sooner_and_not_replaced = false;

  bool changes() const { return !new_time.empty(); }
  auto operator<=>(const Treatment&) const = default;
};

std::string spare_cell(const Treatment& each) {
  if (each.no_spare == kSparesOff || each.no_spare == kNoDeployment) return "";
  if (each.no_spare) return fmt::format("none: {}", each.no_spare->code);
  return "after " + each.spare_after.text() + (each.audited ? " once enforced" : "");
}

class FleetList {
 public:
  // The new times and the bounds come from the policy of `view`, which may be a proposed one.
  // `in_force` is null if the cluster's policy is unknown.
  FleetList(const CommandView& view, const Policy* in_force) : view_(view), in_force_(in_force) {
    selection_.pods().for_each([&](PodStore::Id id, const LivePod& pod) {
      if (!pod.is_running()) return;
      if (!pod.left_alone().empty() && !selection_.is_asked_for(pod)) {
        ++left_alone_;
        return;
      }
      const Treatment& treatment = *treatments_.insert(treatment_of(pod)).first;
      ++rows_.try_emplace({pod.ns + ' ' + workload_of(pod), treatment}, Group{id})
            .first->second.pods;
      ++pods_;
      changing_ += treatment.changes() ? 1 : 0;
      if (treatment.loses_work_sooner) lose_work_sooner_.insert(workload_key(pod));
      forever_ += treatment.forever ? 1 : 0;
      out_of_bounds_ += treatment.out_of_bounds ? 1 : 0;
    });
  }

  void print() const {
    print_table({"NAMESPACE", "WORKLOAD", "PODS", "TIME", "SOURCE", "RULE", "SPARE", "NEW TIME",
                 "NEW RULE", "ATTENTION"},
                rows_, row);
    std::string line = counted(pods_, "pod") + ' ' + selection_.where();
    if (proposes_ || changing_ > 0) line += fmt::format("; {} would change", changing_);
    line += tallies("; ", {{forever_, "would never leave a failed node"},
                           {out_of_bounds_, "out of bounds"},
                           {left_alone_, "more that Reprieve leaves alone"}});
    fmt::print("{}{}.\n", rows_.empty() ? "" : "\n", line);
    if (!lose_work_sooner_.empty()) print_loses_work(lose_work_sooner_);
  }

  void print_json(JsonOutput& json) const {
    json.members({{"counts",
                   {{"pods", pods_},
                    {"changing", changing_},
                    {"forever", forever_},
                    {"outOfBounds", out_of_bounds_},
                    {"leftAlone", left_alone_}}}});
    json.list("workloads", rows_,
              [&](auto& each) { return json_row(each.first.second, each.second); });
    json.end();
  }

 private:
  // The workload, after its namespace and a space.
  using Key = std::pair<std::string, const Treatment&>;
  struct Group {
    PodStore::Id first = 0;
    uint32_t pods = 0;
  };

  PodReview review(const LivePod& pod, const Policy* policy) const {
    if (policy == nullptr) return {pod.settings.state->rule};
    const ClusterView& cluster = view_.get();
    return review_pod(pod, selection_.node(pod.node).get(),
                      {*policy, cluster.selector_for(pod.ns), cluster.namespace_named(pod.ns)},
                      cluster.now);
  }

  Treatment treatment_of(const LivePod& pod) const {
    const auto times = taint_times(pod.settings, any_policy_);
    const PodReview next = review(pod, view_.policy());
    const SpareTerms spare = surroundings_.spare_terms_of(pod, view_.get());
    Treatment treatment{.time = with_hold(pod.settings, times_text(times)),
                        .source = sources_text(times),
                        .rule = next.rule,
                        .no_spare = spare.refusal,
                        .spare_after = spare.refusal ? EvictAfter() : spare.after,
                        .forever = stays_forever(times),
                        .out_of_bounds = next.out_of_bounds,
                        .audited = next.audited};
    if (const auto holder = hold_source(pod.settings); !holder.empty())
      treatment.source = fmt::format("hold ({}), {}", holder, treatment.source);
    if (proposes_) {
      treatment.rule = review(pod, in_force_).rule;
      if (next.rule != treatment.rule) treatment.new_rule = next.rule.empty() ? "none" : next.rule;
    }
    if (!next.enforced) return treatment;
    const auto new_times = taint_times(*next.enforced, any_policy_);
    treatment.forever = stays_forever(new_times);
    const bool may_matter = loses_work(pod) || pod.has_single_attach({});
    if (may_matter && has_less_time(Draft(pod.settings), Draft(*next.enforced))) {
      treatment.loses_work_sooner = loses_work(pod);
      treatment.sooner_and_not_replaced = surroundings_.succession_of(pod) != Succession::kAtOnce;
    }
    if (std::string text = with_hold(*next.enforced, times_text(new_times)); text != treatment.time)
      treatment.new_time = std::move(text);
    return treatment;
  }

  static TableRow row(const std::pair<const Key, Group>& entry) {
    const auto& [workload, each] = entry.first;
    const size_t space = workload.find(' ');
    std::vector<std::string_view> attention;
    if (each.forever) attention.emplace_back("forever");
    if (each.out_of_bounds) attention.emplace_back("out-of-bounds");
    if (each.loses_work_sooner) attention.emplace_back("loses-work");
    if (each.sooner_and_not_replaced) attention.emplace_back("not-replaced");
    return {workload.substr(0, space),
            workload.substr(space + 1),
            std::to_string(entry.second.pods),
            each.time,
            each.source,
            each.rule,
            spare_cell(each),
            each.new_time + (each.changes() && each.audited ? " once enforced" : ""),
            each.new_rule,
            joined(attention)};
  }

  JsonValue json_row(const Treatment& each, const Group& group) const {
    const LivePod pod = selection_.pods().get(group.first);
    JsonValue out{{"namespace", pod.ns},
                  {"workload", workload_of(pod)},
                  {"pods", group.pods},
                  {"rule", text_or_null(each.rule)}};
    out.update(json_settings(pod.settings, any_policy_));
    out["new"] = nullptr;
    if (each.changes() || !each.new_rule.empty()) {
      const PodReview next = review(pod, view_.policy());
      out["new"] = json_settings(next.enforced.value_or(pod.settings), any_policy_);
      out["new"]["rule"] = text_or_null(next.rule);
    }
    out["spare"] = json_spare_terms({each.no_spare, each.spare_after});
    out["audited"] = each.audited;
    out["forever"] = each.forever;
    out["outOfBounds"] = each.out_of_bounds;
    out["losesWork"] = each.loses_work_sooner;
    out["notReplaced"] = each.sooner_and_not_replaced;
    return out;
  }

  const CommandView& view_;
  const Selection& selection_ = view_.selection();
  const Policy* in_force_;
  const bool proposes_ = view_.policy() != in_force_;
  // It says what the API server's default time is.
  const Policy& any_policy_ = in_force_ != nullptr ? *in_force_ : *view_.get().policy;
  mutable Surroundings surroundings_{selection_};
  std::set<Treatment> treatments_;
  std::map<Key, Group> rows_;
  std::set<std::string> lose_work_sooner_;
  size_t pods_ = 0;
  size_t changing_ = 0;
  size_t forever_ = 0;
  size_t out_of_bounds_ = 0;
  size_t left_alone_ = 0;
};

}  // namespace

int run_list(const ViewOptions& options) {
  JsonOutput json(options.output);
  Client client(load_cluster(options.select.cluster));
  const Selection selection(caller_of(client), options.select, {.nodes = false});
  CommandView view(selection);
  std::optional<Policy> proposed;
  if (!options.policy.file.empty() || !options.policy.config_map.empty())
    proposed = view.read_installation().policy(options.policy, {});
  view.read_policy_if_any({}, proposed ? "" : "bounds and pending changes are not shown");
  const auto in_force = view.policy() != nullptr ? view.get().policy : nullptr;
  if (proposed) view.use_policy(proposed);
  const FleetList fleet(view, in_force.get());
  json ? fleet.print_json(json) : fleet.print();
  return report_gaps(selection);
}

}  // namespace reprieve
