// The API server's call of the real admission code, by an AdmissionReview in and out.
#pragma once

#include "tests/sim/api_server.h"

namespace reprieve::sim {

struct HookCall {
  std::string_view hook;  // "mutate" or "validate"
  const Sender& sender;
  const StoredPod* old;
};

// Adds warnings and any refusal to `reply`. True if the pod was patched.
bool call_webhook(Scene& scene, ApiServer& server, const HookCall& call, StoredPod& pod,
                  Reply& reply);

// Why the gate refuses the controller's delete; empty if it does not.
std::string call_gate(Scene& scene, ApiServer& server, const StoredPod& stored);

}  // namespace reprieve::sim
