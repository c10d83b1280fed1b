#include "tests/sim/webhook_call.h"

#include <algorithm>

#include "control/guard/gate.h"
#include "control/guard/resource_calls.h"
#include "kube/objects/objects.h"
#include "server/review.h"
#include "tests/sim/connection.h"
#include "tests/sim/json_patch.h"

namespace reprieve::sim {
namespace {

class SimulatedLookups : public ClusterLookups {
 public:
  SimulatedLookups(Scene& scene, ApiServer& server, User user)
      : scene_(scene), server_(server), user_(user) {}

  std::shared_ptr<const Namespace> namespace_named(const std::string& name) override {
    const std::string json = namespace_json(name == kNamespaces[1] ? 1 : 0, server_.whitelist());
    return std::make_shared<const Namespace>(read_namespace(parser().parse(json)));
  }
  Time now() override { return scene_.now; }
  bool has_guard() const override { return scene_.setup.guard; }
  OutageRef outage(const Node& node) override {
    if (!has_guard() || server_.outages.denied || server_.away) return nullptr;
    std::optional<Ambush> none;
    Connection api(scene_, server_, none, {kLeader});
    return find_outage(api, node, {});
  }
  std::optional<Node> node(const std::string& name) override {
    const auto* found = std::ranges::find(kNodeNames, name);
    if (found == kNodeNames.end()) return Node{};
    return read_node(parser().parse(to_json(server_.node(found - kNodeNames.begin()))));
  }
  std::optional<bool> may_pass_bounds(const std::string&) override { return user_.has_verb; }

 private:
  static JsonParser& parser() {
    static JsonParser shared;
    return shared;
  }

  Scene& scene_;
  ApiServer& server_;
  User user_;
};

// The chart's matchConditions.
bool is_sent(const HookCall& call, const StoredPod& pod) {
  const StoredPod* old = call.old;
  return old == nullptr || pod.tolerations != old->tolerations || pod.evict != old->evict ||
         pod.evict_after != old->evict_after || pod.state != old->state ||
         (call.hook == "validate" && (pod.gold != old->gold || pod.owner != old->owner));
}

std::string review_json(const HookCall& call, const StoredPod& pod) {
  return fmt::format(
      R"({{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{{"uid":"1",)"
      R"("kind":{{"kind":"Pod"}},"namespace":"{}","name":"{}","operation":"{}",)"
      R"("userInfo":{{"username":"{}"}},"options":{{"fieldManager":"{}"}},)"
      R"("object":{},"oldObject":{}}}}})",
      pod.ns(), pod.name(), call.old != nullptr ? "UPDATE" : "CREATE", call.sender.user.name,
      call.sender.manager, to_json(pod), call.old != nullptr ? to_json(*call.old) : "null");
}

}  // namespace

bool call_webhook(Scene& scene, ApiServer& server, const HookCall& call, StoredPod& pod,
                  Reply& reply) {
  static JsonParser parser;
  if (!is_sent(call, pod)) return false;
  std::string answer;
  try {
    const Review review = read_review(parser.parse(review_json(call, pod)));
    SimulatedLookups lookups(scene, server, call.sender.user);
    const auto judge = call.hook == "mutate" ? mutate : validate;
    answer = write_response(review, judge(*server.policy->parsed, *review.write, lookups));
  } catch (const InputError& error) {
    scene.fail("no-one-object/unjudged", "/{} gave no verdict on {}: {}", call.hook, pod.name(),
               error.what());
    return false;
  }
  const Json response = parser.parse(answer)["response"];
  response["warnings"].each([&](Json warning) { reply.warnings.push_back(warning.string()); });
  if (!response["allowed"].flag()) {
    reply.status = 403;
    reply.message =
        "admission webhook denied the request: " + response["status"]["message"].string();
  }
  if (!response["patch"]) return false;
  const std::string patch = from_base64(response["patch"].text());
  if (!apply_patch(patch, pod)) {
    scene.fail("never-in-the-way/patch", "the webhook's patch does not apply: {}", patch);
  }
  return true;
}

std::string call_gate(Scene& scene, ApiServer& server, const StoredPod& stored) {
  static JsonParser parser;
  std::optional<Ambush> none;
  Connection api(scene, server, none, {kLeader});
  const LivePod pod = read_live_pod(parser.parse(to_json(stored)));
  const auto ns = SimulatedLookups(scene, server, kNodeController).namespace_named(pod.ns);
  const auto refusal = ask_gate(pod, server.policy->parsed, ns, api, Clock::now()).refusal;
  return refusal ? refusal->message() : "";
}

}  // namespace reprieve::sim
