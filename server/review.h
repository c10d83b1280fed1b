// AdmissionReview in and out.
#pragma once

#include <map>

#include "base/json.h"
#include "kube/client/api.h"
#include "policy/admission/admission.h"
#include "server/http/server.h"

namespace reprieve {

// Who sent a request, as a SubjectAccessReview needs to know it.
struct Requester {
  std::string name;
  std::string uid;
  std::vector<std::string> groups;
  std::map<std::string, std::vector<std::string>> extra;
};

// What a request holds, copied out of its JSON. If no optional part is set, the request is about
// something that Reprieve does not judge.
struct Review {
  std::string uid;
  std::string_view operation = "other";
  std::string kind;
  ObjectName object;
  bool dry_run = false;

  std::optional<AdmissionRequest> write;
  // Filled in only for an update of a pod.
  Requester requester;

  // The stored pod, if the eviction controller is deleting it.
  std::optional<LivePod> evicted;

  // A Pause that has ended, if the request changes its spec.
  std::optional<Pause> ended_pause;
  std::optional<Node> node;
  std::optional<Node> old_node;

  struct ConfigMap {
    std::optional<std::string> policy;
    bool changed = true;
    // The features that the ConfigMap's annotations say are about to be turned on.
    Features expected{false, false, false};
  };
  std::optional<ConfigMap> config_map;
};

// Throws InputError.
Review read_review(Json root);

// Turns bodies into reviews. A review is heavy if it takes much memory to parse or judge, and heavy
// ones go one at a time.
class ReviewReader {
 public:
  // Any thread may call. Nothing if the request's deadline passed while it waited. A heavy review
  // gets `turn`, which must be kept until it has been answered. Throws InputError.
  std::optional<Review> read(const HttpRequest& request, Pool<JsonParser>::Loan& turn);

 private:
  Pool<JsonParser> small_{8};
  Pool<JsonParser> heavy_{1};
};

// The AdmissionReview that answers it. In audit mode the result goes into audit annotations alone.
std::string write_response(const Review& review, const AdmissionResult& result);
std::string write_refusal(const Review& review, std::string_view message);

}  // namespace reprieve
