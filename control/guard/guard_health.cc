// What a cluster shows of whether the guard can work in it.

#include <chrono>
#include <functional>

#include "control/cache/stored_nodes.h"
#include "control/guard/gate.h"
#include "kube/client/list.h"
#include "kube/objects/objects.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// The controller manager creates this account only if each controller has its own identity.
std::optional<bool> controller_has_account(Api& api) {
  const Call read{core_path("serviceaccounts", "kube-system", "node-controller")};
  return unless_forbidden([&] { return static_cast<bool>(api.find(read)); });
}

// A leader that has died keeps its Lease for 15 s. A live one renews it every 2 s, so if the last
// renewal is older than that, this waits for the next.
bool lease_is_being_renewed(Api& api, const ObjectName& name, std::string& trouble) {
  constexpr Time kUsualAge = 3;  // Both clocks count whole seconds.
  constexpr auto kLongestBetweenRenewals = 7s;
  const auto give_up = Clock::now() + kLongestBetweenRenewals;
  std::string first_version;
  do {
    const auto lease = api.find({lease_path(name)});
    if (lease_has_lapsed(lease["spec"], api.now())) return false;
    const std::string_view version = lease["metadata"]["resourceVersion"].text();
    trouble = lease["metadata"]["annotations"][kLeaderTroubleAnnotation].text();
    if (first_version.empty()) first_version = version;
    const Time age = api.now() - lease["spec"]["renewTime"].time().value_or(0);
    if (version != first_version || std::abs(age) <= kUsualAge) return true;
  } while (Clock::now() < give_up && sleep_for(200ms, {}));
  return false;
}

}  // namespace

void list_registered(Api& api, std::string_view resource, const std::function<void(Json)>& visit,
                     const OnUnreadable& unreadable) {
  const std::string path = with_query(group_path("admissionregistration.k8s.io/v1", resource),
                                      {{"labelSelector", "app.kubernetes.io/name=reprieve"}});
  // Admission policies came with Kubernetes 1.30.
  unless_status(404, [&] { list(api, {path}, visit, unreadable); });
}

std::optional<GateRegistration> find_gate(Api& api) {
  std::optional<GateRegistration> gate;
  list_registered(api, "validatingwebhookconfigurations", [&](Json configuration) {
    configuration["webhooks"].each([&](Json webhook) {
      if (webhook["name"].text() != "evictions.validate.reprieve") return;
      gate = GateRegistration{.fails_open = webhook["failurePolicy"].text() == "Ignore"};
      if (const Json service = webhook["clientConfig"]["service"])
        gate->lease = {service["namespace"].string(), service["name"].string()};
    });
  });
  return gate;
}

bool api_server_enforces_pauses(Api& api) {
  bool found = false;
  // The bindings that confine tokens have no parameters.
  list_registered(api, "validatingadmissionpolicybindings",
                  [&](Json binding) { found = found || binding["spec"]["paramRef"]; });
  return found;
}

bool gate_may_work(Api& api) {
  return unless_forbidden([&] { return find_gate(api).has_value(); }) != false &&
         controller_has_account(api) != false;
}

NodeReport leaders_node_report(Api& api) {
  const auto read = [&] {
    const auto gate = find_gate(api);
    const auto lease = gate && gate->lease ? api.find({lease_path(*gate->lease)}) : JsonDocument();
    return lease_has_lapsed(lease["spec"], api.now()) ? NodeReport() : read_node_report(lease);
  };
  return unless_forbidden(read).value_or(NodeReport());
}

GuardHealth read_guard_health(Api& api) {
  GuardHealth health;
  std::optional<GateRegistration> gate;
  health.gate_is_registered = unless_forbidden([&] {
    gate = find_gate(api);
    return gate.has_value();
  });
  health.gate_fails_open = gate && gate->fails_open;
  health.controller_has_own_identity = controller_has_account(api);
  health.api_server_enforces = unless_forbidden([&] { return api_server_enforces_pauses(api); });
  if (gate && gate->lease)
    health.has_leader = unless_forbidden(
        [&] { return lease_is_being_renewed(api, *gate->lease, health.leaders_trouble); });
  return health;
}

}  // namespace reprieve
