#include "control/inspect/history.h"

#include <fmt/format.h>

#include <algorithm>

#include "control/guard/outages.h"
#include "control/guard/pauses.h"
#include "control/inspect/selection.h"
#include "kube/client/url.h"
#include "kube/objects/objects.h"
#include "policy/guard/outage_book.h"
#include "policy/model/selector_syntax.h"

namespace reprieve {
namespace {

// A record names workloads, so labels and pods' names select by way of the pods that exist now.
class WorkloadFilter {
 public:
  WorkloadFilter(const Caller& caller, const SelectOptions& select)
      : ns_(namespace_of(select, caller)),
        takes_all_(select.names.empty() && select.selector.empty()) {
    for (const std::string& word : select.names) named_.push_back(WorkloadName::parse(word));
    if (select.selector.empty() && std::ranges::none_of(named_, &WorkloadName::is_pod)) return;
    SelectOptions on_any_node = select;
    on_any_node.nodes.clear();
    on_any_node.node_selector.clear();
    const Selection present(caller, on_any_node, {.nodes = false});
    present.pods().for_each([&](PodStore::Id id) {
      const LivePod pod = present.pods().get(id);
      of_present_pods_.insert(pod.ns + '/' + workload_of(pod));
    });
  }

  bool takes_everything() const { return takes_all_ && ns_.empty(); }

  // `key` is NAMESPACE/KIND/NAME.
  bool takes(const std::string& key) const {
    if (!ns_.empty() && !key.starts_with(ns_ + '/')) return false;
    if (takes_all_ || of_present_pods_.contains(key)) return true;
    const size_t kind = key.find('/') + 1;
    const size_t name = key.find('/', kind) + 1;
    Pod pod{.owner_kind = key.substr(kind, name - kind - 1), .owner_name = key.substr(name)};
    pod.facts.of_deployment = pod.owner_kind == "Deployment";
    if (pod.owner_kind == "Pod") pod.name = pod.owner_name;
    return std::ranges::any_of(named_, [&](const WorkloadName& each) { return each.has(pod); });
  }

 private:
  const std::string ns_;
  const bool takes_all_;
  std::vector<WorkloadName> named_;
  std::set<std::string> of_present_pods_;
};

// Of a Node that has gone, only the name and the zone are known.
class NodeFilter {
 public:
  NodeFilter(const Caller& caller, const SelectOptions& select)
      : names_(select.nodes.begin(), select.nodes.end()) {
    if (select.node_selector.empty()) return;
    selector_ = parse_selector_syntax(select.node_selector);
    list_if_allowed(caller, core_path("nodes"), [&](Json object) {
      const Node node = read_node(object);
      matches_[node.name] = selects(selector_, node.labels);
    });
  }

  bool takes(const Outage& outage) {
    constexpr std::string_view kZone = "topology.kubernetes.io/zone";
    if (!names_.empty() && !names_.contains(outage.node)) return false;
    if (const auto found = matches_.find(outage.node); found != matches_.end())
      return found->second;
    if (std::ranges::any_of(selector_,
                            [&](const Requirement& each) { return each.key != kZone; })) {
      ++unknown;
      return false;
    }
    return selects(selector_, outage.zone.empty() ? Labels() : Labels{{kZone, outage.zone}});
  }

  size_t unknown = 0;

 private:
  const std::set<std::string> names_;
  Selector selector_;
  std::map<std::string, bool> matches_;
};

void keep_selected_workloads(Outage& outage, const WorkloadFilter& filter, History& history) {
  std::erase_if(outage.workloads, [&](const auto& workload) {
    const auto& [name, counts] = workload;
    const bool is_named = name != OutageBook::kOtherWorkloads;
    if (is_named ? filter.takes(name) : filter.takes_everything()) return false;
    (is_named ? history.unselected : history.unnamed) +=
        counts.by_kubernetes + counts.by_reprieve + counts.kept + counts.lost;
    return true;
  });
}

void read_past_pauses(Api& api, History& history) {
  try {
    history.pauses = list_pauses(api).value_or(Pauses());
  } catch (const ApiError& error) {
    if (error.status() != 403) throw;
    history.has_pauses = false;
  }
  std::erase_if(history.pauses, [&](const Pause& pause) {
    return !pause.has_begun(history.now) || pause.end_by(history.now) < history.since;
  });
  std::ranges::stable_sort(history.pauses, {}, &Pause::start);
}

}  // namespace

History read_history(const Caller& caller, const SelectOptions& select, EvictAfter length) {
  if (!has_guard_resources(caller.api)) {
    throw InputError(
        "this cluster keeps no record of outages: the chart's guard.enabled is off. It also works "
        "in audit mode");
  }
  History history{.now = caller.api.now()};
  history.since = length.is_never() ? 0 : std::max<Time>(history.now - length.seconds(), 0);
  const WorkloadFilter workloads(caller, select);
  NodeFilter nodes(caller, select);
  std::set<std::string> seen;
  std::vector<Outage> outages;
  visit_outages(
      caller.api,
      [&](Outage outage) {
        if (outage.ended.value_or(history.now) < history.since ||
            !seen.insert(outage.name).second || !nodes.takes(outage))
          return;
        keep_selected_workloads(outage, workloads, history);
        outages.push_back(std::move(outage));
      },
      [&](const UnreadableObject& object) { caller.warn("Outage " + object.text()); });
  if (nodes.unknown > 0) {
    caller.warn(fmt::format(
        "--node-selector leaves out the outages of nodes whose labels cannot be read any more: {}",
        nodes.unknown));
  }
  static_cast<OutageHistory&>(history) = history_of_outages(std::move(outages), history.now);
  read_past_pauses(caller.api, history);
  return history;
}

}  // namespace reprieve
