#include "control/guard/pod_eviction.h"

#include <chrono>
#include <nlohmann/json.hpp>

#include "control/cache/stored_nodes.h"
#include "control/guard/resource_calls.h"
#include "kube/objects/objects.h"

namespace reprieve {
namespace {

// One eviction's calls. A delete is for the version of the pod that was judged. A pod that
// someone edits many times a second could never be deleted so, and after this many conflicts the
// writes are for its uid alone.
constexpr int kMostDeleteConflicts = 3;

class PodEviction {
 public:
  using Result = Eviction::Result;

  // A call that is sent again later would rest on an old decision.
  PodEviction(Api& api, Eviction& eviction, const std::stop_token& stop)
      : api_(api),
        eviction_(eviction),
        pod_(eviction.pod),
        terms_{.timeout = std::chrono::seconds(30),
               .attempts = 1,
               .stop = stop,
               .waits_if_busy = false} {}

  Result run() {
    const Node& node = *eviction_.verdict.node;
    if (read_node(api_.get(terms_.at(core_path("nodes", "", node.name)))) != node)
      return Result::kOutdated;
    const Verdict::Way way = eviction_.verdict.way;
    if (way == Verdict::Way::kByForce &&
        !lease_is_still(api_, node.name, eviction_.silent_lease, terms_.stop)) {
      return Result::kOutdated;
    }
    if (way == Verdict::Way::kThroughBudgets) return ask_budgets();
    for (;; ++conflicts_) {
      try {
        if (has_grown_old()) return Result::kTooSlow;
        return way == Verdict::Way::kByForce ? delete_by_force() : delete_plainly();
      } catch (const ApiError& error) {
        if (error.status() != 409 || conflicts_ == kMostDeleteConflicts) throw;
        if (!read_again()) return Result::kOutdated;
      }
    }
  }

 private:
  Answer send(std::string_view method, std::string_view subresource, const nlohmann::json& body,
              std::string_view type = "application/json") {
    const std::string path = core_path("pods", pod_.ns, pod_.name).append(subresource);
    return api_.send(terms_.write(method, path, body.is_null() ? "" : body.dump(), type));
  }

  bool has_grown_old() const { return api_.now() > eviction_.pauses_read + kPausesStayFresh; }

  bool take_if_still_due(const Answer& answer) {
    LivePod newer = read_live_pod(JsonDocument(answer.body));
    if (newer.uid != pod_.uid || !eviction_.holds_for(newer)) return false;
    pod_ = std::move(newer);
    return true;
  }
  bool read_again() { return take_if_still_due(send("GET", "", nullptr)); }

  nlohmann::json preconditions() const {
    nlohmann::json wanted{{"uid", pod_.uid}};
    if (conflicts_ < kMostDeleteConflicts) wanted["resourceVersion"] = pod_.resource_version;
    return wanted;
  }

  // False if the pod that comes back is no longer to go.
  bool patch_status(const nlohmann::json& status) {
    return take_if_still_due(send("PATCH", "/status",
                                  {{"metadata", preconditions()}, {"status", status}},
                                  kStrategicMergePatch));
  }

  Result delete_plainly() {
    // A Job's podFailurePolicy goes by this condition. Kubernetes sets no lastProbeTime, so this
    // mark cannot pass for its try.
    nlohmann::json status;
    status["conditions"].push_back({{"type", "DisruptionTarget"},
                                    {"status", "True"},
                                    {"reason", "DeletionByTaintManager"},
                                    {"message", "Reprieve: deleting due to NoExecute taint"},
                                    {"lastProbeTime", format_time(api_.now())},
                                    {"lastTransitionTime", format_time(api_.now())}});
    if (pod_.status.mark != LivePod::Status::Mark::kSet && !patch_status(status))
      return Result::kOutdated;
    // The next try need not mark the pod, and so is quicker.
    if (has_grown_old()) return Result::kTooSlow;
    send("DELETE", "", {{"preconditions", preconditions()}});
    return Result::kEvicted;
  }

  // The API server sets DisruptionTarget itself. It draws on the budget before it checks a version,
  // and a conflict would cost the budget that place for two minutes. So this names no version.
  Result ask_budgets() {
    if (!read_again()) return Result::kOutdated;
    if (has_grown_old()) return Result::kTooSlow;
    try {
      send("POST", "/eviction",
           {{"apiVersion", "policy/v1"},
            {"kind", "Eviction"},
            {"metadata", {{"name", pod_.name}, {"namespace", pod_.ns}}},
            {"deleteOptions", {{"preconditions", {{"uid", pod_.uid}}}}}});
      return Result::kEvicted;
    } catch (const ApiError& error) {
      const auto cause = error.cause("DisruptionBudget");
      if (!cause && error.status() != 500) throw;  // A pod under two budgets gets a bare 500.
      eviction_.error = cause.value_or(error.what());
      return Result::kWaits;
    }
  }

  Result delete_by_force() {
    // A Job keeps its finalizer on a pod until that has ended, which no kubelet will report.
    if (!pod_.status.finished && !patch_status({{"phase", "Failed"}})) return Result::kOutdated;
    send("DELETE", "", {{"preconditions", preconditions()}, {"gracePeriodSeconds", 0}});
    return Result::kEvicted;
  }

  Api& api_;
  Eviction& eviction_;
  LivePod pod_;
  const Call terms_;
  int conflicts_ = 0;
};

}  // namespace

Eviction evict(Api& api, Eviction eviction, const std::stop_token& stop) {
  using enum Eviction::Result;
  try {
    const auto run = [&] { return PodEviction(api, eviction, stop).run(); };
    eviction.result = unless_status(404, run).value_or(kOutdated);
    if (eviction.result == kTooSlow) eviction.error = kApiIsTooSlow;
  } catch (const std::runtime_error& error) {
    eviction.result = kFailed;
    eviction.error = error.what();
  }
  return eviction;
}

void write_conditions(Api& api, const LivePod& pod, const Upkeep& upkeep, const std::string& outage,
                      Call terms) {
  nlohmann::json patch{{"metadata", {{"uid", pod.uid}}}};
  nlohmann::json& conditions = patch["status"]["conditions"];
  if (upkeep.proof == 0) {
    conditions.push_back({{"type", kProofCondition}, {"$patch", "delete"}});
  } else if (upkeep.proof) {
    conditions.push_back({{"type", kProofCondition},
                          {"status", "True"},
                          {"reason", "KubernetesTried"},
                          {"message", "Kubernetes tried to evict this pod" +
                                          (outage.empty() ? "" : " in Outage " + outage)},
                          {"lastTransitionTime", format_time(*upkeep.proof)}});
  }
  if (upkeep.takes_mark_off) {
    // The pod must keep the mark if it has been deleted meanwhile.
    patch["metadata"]["resourceVersion"] = pod.resource_version;
    conditions.push_back({{"type", "DisruptionTarget"},
                          {"status", "False"},
                          {"reason", kRefusedReason},
                          {"message", "Reprieve refused the eviction"},
                          {"lastProbeTime", nullptr},
                          {"lastTransitionTime", format_time(api.now())}});
  }
  terms.waits_if_busy = false;
  const std::string path = core_path("pods", pod.ns, pod.name) + "/status";
  try {
    api.send(terms.write("PATCH", path, patch.dump(), kStrategicMergePatch));
  } catch (const ApiError& error) {
    // A pod that is edited many times a second must get its proof all the same.
    if (error.status() == 409 && upkeep.takes_mark_off && upkeep.proof)
      return write_conditions(api, pod, {.proof = upkeep.proof}, outage, terms);
    if (error.status() != 404) throw;
  }
}

}  // namespace reprieve
