// `list`: the fleet's times, a row for each workload whose pods agree.
#include <fmt/format.h>

#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>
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

struct Policies {
  const Installation& installation;
  std::optional<Policy> in_force;
  std::optional<Policy> proposed;

  // The policy that the new times and the bounds come from. Null if there is none.
  const Policy* target() const { return proposed ? &*proposed : in_force ? &*in_force : nullptr; }
  // The policy that says what the API server's default time is.
  const Policy& any() const {
    static const Policy kDefaults;
    return in_force ? *in_force : proposed ? *proposed : kDefaults;
  }
};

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
  FleetList(const Selection& selection, const Policies& policies, const ClusterView& view)
      : selection_(selection), policies_(policies), view_(view) {
    selection.pods().for_each([&](PodStore::Id id, const LivePod& pod) {
      if (!pod.is_running()) return;
      if (!pod.left_alone().empty() && !selection.is_asked_for(pod)) {
        ++left_alone_;
        return;
      }
      const Treatment& treatment = *treatments_.insert(treatment_of(pod)).first;
      ++rows_.try_emplace({pod.ns + ' ' + workload_of(pod), std::cref(treatment)}, Group{id})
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
    if (policies_.proposed || changing_ > 0) line += fmt::format("; {} would change", changing_);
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
              [&](auto& each) { return json_row(each.first.treatment, each.second); });
    json.end();
  }

 private:
  struct Key {
    std::string workload;  // After its namespace and a space.
    std::reference_wrapper<const Treatment> treatment;

    bool operator<(const Key& other) const {
      return std::tie(workload, treatment.get()) < std::tie(other.workload, other.treatment.get());
    }
  };
  struct Group {
    PodStore::Id first = 0;
    uint32_t pods = 0;
  };

  PodReview review(const LivePod& pod, const Policy* policy) const {
    if (policy == nullptr) return {pod.settings.state->rule};
    return review_pod(pod, selection_.node(pod.node).get(),
                      policies_.installation.view(*policy, pod), view_.now);
  }

  Treatment treatment_of(const LivePod& pod) const {
    const auto times = taint_times(pod.settings, policies_.any());
    const PodReview next = review(pod, policies_.target());
    const SpareTerms spare = surroundings_.spare_terms_of(pod, view_);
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
    if (policies_.proposed) {
      treatment.rule = review(pod, policies_.in_force ? &*policies_.in_force : nullptr).rule;
      if (next.rule != treatment.rule) treatment.new_rule = next.rule.empty() ? "none" : next.rule;
    }
    if (!next.enforced) return treatment;
    const auto new_times = taint_times(*next.enforced, policies_.any());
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

  static Columns::Row row(const std::pair<const Key, Group>& entry) {
    const auto& [key, group] = entry;
    const Treatment& each = key.treatment;
    const size_t space = key.workload.find(' ');
    std::vector<std::string_view> attention;
    if (each.forever) attention.emplace_back("forever");
    if (each.out_of_bounds) attention.emplace_back("out-of-bounds");
    if (each.loses_work_sooner) attention.emplace_back("loses-work");
    if (each.sooner_and_not_replaced) attention.emplace_back("not-replaced");
    return {key.workload.substr(0, space),
            key.workload.substr(space + 1),
            std::to_string(group.pods),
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
    out.update(json_settings(pod.settings, policies_.any()));
    out["new"] = nullptr;
    if (each.changes() || !each.new_rule.empty()) {
      const PodReview next = review(pod, policies_.target());
      out["new"] = json_settings(next.enforced.value_or(pod.settings), policies_.any());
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

  const Selection& selection_;
  const Policies& policies_;
  const ClusterView& view_;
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
  const Installation& installation = view.read_installation();
  Policies policies{installation};
  const bool proposes = !options.policy.file.empty() || !options.policy.config_map.empty();
  if (proposes) policies.proposed = installation.policy(options.policy, {});
  view.read_policy_if_any({}, proposes ? "" : "bounds and pending changes are not shown");
  if (view.policy() != nullptr) policies.in_force = *view.policy();
  if (proposes) view.use_policy(policies.proposed);
  const FleetList fleet(selection, policies, view.get());
  json ? fleet.print_json(json) : fleet.print();
  return report_gaps(selection);
}

}  // namespace reprieve
