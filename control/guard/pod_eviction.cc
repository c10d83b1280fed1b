#include "control/guard/pod_eviction.h"

#include <nlohmann/json.hpp>

#include "control/guard/fencing.h"
#include "control/guard/pauses.h"
#include "kube/objects/objects.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// A call that is sent again later would rest on an old decision.
Call single_try(std::string path, const std::stop_token& stop) {
  return {
      .path = std::move(path), .timeout = 30s, .attempts = 1, .stop = stop, .waits_if_busy = false};
}

bool node_is_unchanged(Api& api, const Node& node, const std::stop_token& stop) {
  const Answer answer = api.send(single_try(core_path("nodes", "", node.name), stop));
  return read_node(JsonParser().parse(answer.body)) == node;
}

// Returns the pod's new version.
std::string patch_pod_status(Api& api, const LivePod& pod, const nlohmann::json& status,
                             const std::stop_token& stop) {
  nlohmann::json patch;
  patch["metadata"] = {{"uid", pod.uid}, {"resourceVersion", pod.resource_version}};
  patch["status"] = status;
  Call call = single_try(core_path("pods", pod.ns, pod.name) + "/status", stop);
  call.method = "PATCH";
  call.body = patch.dump();
  call.content_type = "application/strategic-merge-patch+json";
  return JsonParser().parse(api.send(call).body)["metadata"]["resourceVersion"].string();
}

// A Job's podFailurePolicy goes by this condition.
std::string mark_as_disrupted(Api& api, const LivePod& pod, const std::stop_token& stop) {
  nlohmann::json status;
  status["conditions"].push_back({{"type", "DisruptionTarget"},
                                  {"status", "True"},
                                  {"reason", "DeletionByTaintManager"},
                                  {"message", "Reprieve: deleting due to NoExecute taint"},
                                  {"lastTransitionTime", format_time(api.now())}});
  return patch_pod_status(api, pod, status, stop);
}

nlohmann::json only_version(const LivePod& pod, const std::string& version) {
  nlohmann::json options;
  options["preconditions"] = {{"uid", pod.uid}, {"resourceVersion", version}};
  return options;
}

void send_delete(Api& api, const LivePod& pod, const nlohmann::json& options,
                 const std::stop_token& stop) {
  Call call = single_try(core_path("pods", pod.ns, pod.name), stop);
  call.method = "DELETE";
  call.body = options.dump();
  api.send(call);
}

bool has_grown_old(const Api& api, const Eviction& eviction) {
  return api.now() > eviction.decided + kPausesStayFresh;
}

Eviction::Result delete_plainly(Api& api, const Eviction& eviction, const std::stop_token& stop) {
  const LivePod& pod = eviction.pod;
  const std::string version =
      pod.status.eviction_tried != 0 ? pod.resource_version : mark_as_disrupted(api, pod, stop);
  // The next try need not mark the pod, and so is quicker.
  if (has_grown_old(api, eviction)) return Eviction::Result::kOutdated;
  send_delete(api, pod, only_version(pod, version), stop);
  return Eviction::Result::kEvicted;
}

// The API server sets DisruptionTarget itself.
Eviction::Result ask_budgets(Api& api, Eviction& eviction, const std::stop_token& stop) {
  const LivePod& pod = eviction.pod;
  Call call = single_try(core_path("pods", pod.ns, pod.name), stop);
  // It draws on the budget before it checks the version, and a conflict costs that for two minutes.
  const bool unchanged =
      JsonParser().parse(api.send(call).body)["metadata"]["resourceVersion"].text() ==
      pod.resource_version;
  if (!unchanged || has_grown_old(api, eviction)) return Eviction::Result::kOutdated;
  call.path += "/eviction";
  call.method = "POST";
  call.body = nlohmann::json{{"apiVersion", "policy/v1"},
                             {"kind", "Eviction"},
                             {"metadata", {{"name", pod.name}, {"namespace", pod.ns}}},
                             {"deleteOptions", only_version(pod, pod.resource_version)}}
                  .dump();
  try {
    api.send(call);
    return Eviction::Result::kEvicted;
  } catch (const ApiError& error) {
    // A pod under two budgets gets a bare 500.
    if (!error.has_cause("DisruptionBudget") && error.status() != 500) throw;
    eviction.error = error.causes().empty() ? error.what() : error.causes().front().message;
    return Eviction::Result::kWaits;
  }
}

Eviction::Result delete_by_force(Api& api, const Eviction& eviction, const std::stop_token& stop) {
  const LivePod& pod = eviction.pod;
  if (renews_lease(api, pod.node, stop) || has_grown_old(api, eviction))
    return Eviction::Result::kOutdated;
  // A Job keeps its finalizer on a pod until that has ended, which no kubelet will report.
  const std::string version = pod.status.finished
                                  ? pod.resource_version
                                  : patch_pod_status(api, pod, {{"phase", "Failed"}}, stop);
  nlohmann::json options = only_version(pod, version);
  options["gracePeriodSeconds"] = 0;
  send_delete(api, pod, options, stop);
  return Eviction::Result::kEvicted;
}

}  // namespace

void evict(Api& api, Eviction& eviction, const std::stop_token& stop) {
  using enum Eviction::Result;
  eviction.result = kOutdated;
  try {
    if (!node_is_unchanged(api, *eviction.node, stop)) return;
    const Fate::Way way = eviction.fate.way;
    eviction.result = way == Fate::Way::kThroughBudgets ? ask_budgets(api, eviction, stop)
                      : way == Fate::Way::kByForce      ? delete_by_force(api, eviction, stop)
                                                        : delete_plainly(api, eviction, stop);
  } catch (const ApiError& error) {
    if (error.status() == 404 || error.status() == 409) return;
    eviction.result = kFailed;
    eviction.error = error.what();
  } catch (const InputError& error) {
    eviction.result = kFailed;
    eviction.error = error.what();
  }
}

}  // namespace reprieve
