// What `sync` does besides giving pods their times.

#include <fmt/format.h>

#include <chrono>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/commands/connect.h"
#include "cli/print/output.h"
#include "control/cache/stored_nodes.h"
#include "control/guard/guard_event.h"
#include "control/guard/spare_calls.h"
#include "control/runtime/pod_writer.h"
#include "policy/guard/verdict.h"
#include "report/pod_review.h"
#include "report/surroundings.h"

namespace reprieve {
namespace {

// The steps that were taken, for people and as JSON.
struct Steps {
  const char* subject;  // The member of the JSON that names a step's object.
  bool dry_run = false;
  JsonValue told = JsonValue::array();
  bool worked = true;

  // "[taken-back] shop/web-1: its node is well again"
  void tell(std::string_view step, const std::string& name, std::string_view why) {
    told.push_back({{subject, name}, {"step", step}, {"message", why}});
    say("[{}] {}{}: {}", step, name, dry_run ? " (dry run)" : "", why);
  }

  void attempt(const std::string& name, const std::function<void()>& take) {
    try {
      take();
    } catch (const std::runtime_error& error) {
      worked = false;
      tell("failed", name, error.what());
    }
  }
};

void take_back_in(const ObjectName& set, std::span<const std::string> aside, Api& api,
                  const ClusterView& view, Steps& steps) {
  const Owners owners = read_owners(api, set, {});
  const std::vector<LivePod> pods = list_pods_of(api, set, aside, {});
  const SparePlan plan = plan_spares(pods, scene_without_leader(view, owners));
  for (const SpareStep& step : plan.steps) {
    take_step(api, step, owners, steps.dry_run, {});
    steps.tell(step.name(), step.pod.key(), step.why);
    try {
      if (!steps.dry_run) write_event(api, GuardEvent::spare_step(step).on_pod.value(), {});
    } catch (const ApiError& error) {
      warn(fmt::format("{} got no Event: {}", step.pod.key(), error.what()));
    }
  }
  for (const auto& [name, why] : plan.aside) {
    if (!contains(plan.steps, name, [](const SpareStep& step) { return step.pod.name; }))
      steps.tell("stays-aside", set.ns + '/' + name, explain(why));
  }
}

Steps take_pods_back(const WritePlanner& planner, bool dry_run) {
  // The names of the selected pods that are set aside, for each ReplicaSet that has those or a
  // spare.
  std::map<std::string, std::vector<std::string>> sets;
  planner.selection().pods().for_each([&](PodStore::Id, const LivePod& pod) {
    if (pod.facts.terminating) return;
    if (pod.aside) sets[replica_set_of(pod)].push_back(pod.name);
    if (pod.is_spare()) sets[replica_set_of(pod)];
  });
  Api& api = planner.selection().caller().api;
  // The pods that were not selected may be on other nodes.
  RecentNodes nodes(api);
  ClusterView view = planner.view();
  view.node = [&](const std::string& name) { return nodes.read(name, nullptr, {}); };
  Steps steps{"pod", dry_run};
  for (const auto& set : sets) {
    view.now = api.now();
    steps.attempt(set.first,
                  [&] { take_back_in(set_name(set.first), set.second, api, view, steps); });
  }
  return steps;
}

void nudge_forgotten(Api& api, LivePod pod, const Namespace* ns, Steps& steps) {
  constexpr int kMostTries = 5;
  for (int tries = 0; tries < kMostTries; ++tries) {
    if (write_nudge(api, pod, ns, steps.dry_run, {}).kind != Written::Kind::kEdited)
      return steps.tell("nudged", pod.key(),
                        "Kubernetes starts its timer again, unless one is running");
  }
  throw InputError("it keeps changing. Run this again");
}

Steps free_leftovers(const WritePlanner& planner, bool dry_run) {
  Api& api = planner.selection().caller().api;
  Steps steps{"name", dry_run};
  planner.selection().pods().for_each([&](PodStore::Id, const LivePod& pod) {
    if (!may_be_forgotten(pod, planner.view())) return;
    const auto ns = planner.view().namespace_named(pod.ns);
    steps.attempt(pod.key(), [&] { nudge_forgotten(api, pod, ns.get(), steps); });
  });
  for (const StoredNode& stored : list_stored_nodes(api, {})) {
    const std::string& name = stored.node.name;
    if (!stored.node.is_tainted_silent() || !planner.selection().on_chosen_node(name)) continue;
    steps.attempt(name, [&] {
      if (!dry_run) edit_taints(api, name, [](Node& node) { node.remove_taints(kSilentTaint); });
      steps.tell("untainted", name, "it no longer has the taint of a silent node");
    });
  }
  return steps;
}

}  // namespace

bool finish_sync(const WritePlanner& planner, bool dry_run, JsonOutput& json) {
  const Steps spares = take_pods_back(planner, dry_run);
  json.members({{"spares", spares.told}});
  if (planner.request().removed == Removed::kNothing) return spares.worked;
  // For the API server to forget the gate, and for ReplicaSets to remove their extra pods. A spare
  // that has stayed in its pod's place loses its mark only after that.
  constexpr std::chrono::seconds kTimeToSettle{2};
  const bool settled =
      dry_run || (sleep_for(kTimeToSettle, {}) && take_pods_back(planner, false).worked);
  const Steps leftovers = free_leftovers(planner, dry_run);
  json.members({{"leftovers", leftovers.told}});
  return spares.worked && settled && leftovers.worked;
}

}  // namespace reprieve
