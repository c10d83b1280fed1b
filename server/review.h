// AdmissionReview in and out.
#pragma once

#include "base/json.h"
#include "kube/client/url.h"
#include "policy/admission/admission.h"

namespace reprieve {

// What a request holds, copied out of its JSON. With none of its optional parts it is
// about something that Reprieve does not judge.
struct Review {
  std::string uid;
  std::string_view operation = "other";
  std::string kind;
  ObjectName object;
  bool dry_run = false;

  std::optional<AdmissionRequest> write;
  // The user, as a SubjectAccessReview's spec. Only for an update of a pod.
  std::string user_json;

  // The stored pod, if the eviction controller is deleting it.
  std::optional<LivePod> evicted;

  // A Pause that has ended, if the request changes its spec.
  std::optional<Pause> ended_pause;
  std::optional<Node> node;
  std::optional<Node> old_node;

  struct ConfigMap {
    std::optional<std::string> policy;
    bool changed = true;
    // What its annotations say is about to be turned on.
    Features expected{false, false, false};
  };
  std::optional<ConfigMap> config_map;
};

// Throws InputError.
Review read_review(Json root);

// The AdmissionReview that answers it. In audit mode the result goes into audit annotations alone.
std::string write_response(const Review& review, const AdmissionResult& result);
std::string write_refusal(const Review& review, std::string_view message);

}  // namespace reprieve
