#include "control/runtime/pod_writer.h"

#include <utility>

#include "kube/objects/objects.h"
#include "kube/objects/patch.h"

namespace reprieve {
namespace {

constexpr int kMostConflicts = 10;

bool same_for_planning(const LivePod& a, const LivePod& b) {
  return a.uid == b.uid && a.settings == b.settings && a.node == b.node && a.labels == b.labels &&
         a.owner_kind == b.owner_kind && a.left_alone() == b.left_alone() &&
         a.status.scheduled == b.status.scheduled && a.status.finished == b.status.finished;
}

}  // namespace

Written write_pod(Api& api, LivePod& pod, const EvictionSettings& next, bool dry_run,
                  const std::stop_token& stop) {
  const std::string path = core_path("pods", pod.ns, pod.name);
  JsonParser parser;
  for (int conflicts = 1;; ++conflicts) {
    try {
      Answer answer = api.send({.path = with_query(path, {{"fieldManager", "reprieve"},
                                                          {"dryRun", dry_run ? "All" : ""}}),
                                .method = "PATCH",
                                .body = conditional_patch(pod, next),
                                .content_type = kJsonPatch,
                                .stop = stop});
      pod = read_live_pod(parser.parse(answer.body));
      return {Written::Kind::kYes, std::move(answer.warnings)};
    } catch (const ApiError& error) {
      if (error.status() == 404) return {Written::Kind::kGone};
      // A patch that no longer applies is a 422, like one that is invalid.
      if (error.status() != 409 && error.status() != 422) throw;
      const auto body = api.find({.path = path, .stop = stop});
      if (!body) return {Written::Kind::kGone};
      const LivePod known = std::exchange(pod, read_live_pod(parser.parse(*body)));
      if (pod.resource_version == known.resource_version) throw;
      // The write was stored, and its answer lost.
      if (pod.uid == known.uid && pod.settings == next) return {};
      if (!same_for_planning(pod, known)) return {Written::Kind::kEdited};
      if (conflicts == kMostConflicts) throw;
    }
  }
}

}  // namespace reprieve
