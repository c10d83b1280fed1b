#include "tests/sim/connection.h"

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "tests/sim/json_patch.h"
#include "tests/sim/kubernetes_rules.h"

namespace reprieve::sim {

void Connection::refuse(int status, const std::string& message) {
  throw ApiError(
      status, message,
      fmt::format(R"({{"kind":"Status","code":{},"message":{}}})", status, json_string(message)));
}

Answer Connection::send(const Call& call) {
  using enum Ambush::Kind;
  ambushed = ambushed || server_.away;
  if (server_.away) throw ApiError(0, "the API server is away");
  if (!ambush_ || ambush_->requests_before-- > 0) return route(call);
  const Ambush ambush = *std::exchange(ambush_, std::nullopt);
  constexpr std::array kWhat{"is killed before", "is killed after", "gets a 500 for",
                             "loses the answer to", "is overtaken just before"};
  scene_.say("    {} {} {} {}", sender.user.name, kWhat.at(static_cast<size_t>(ambush.kind)),
             call.method, call.path);
  ambushed = true;
  if (ambush.kind == kKillBefore) throw Killed();
  if (ambush.kind == kServerError) refuse(500, "etcd is unavailable");
  if (ambush.kind == kInterleave) {
    ambush.interleaved();
    return route(call);
  }
  try {
    route(call);
  } catch (const ApiError&) {
    // Nobody hears of it.
  }
  if (ambush.kind == kKillAfter) throw Killed();
  if (call.attempts == 1) throw ApiError(0, "the connection was reset");
  return route(call);
}

Answer Connection::route(const Call& call) {
  const std::string_view path = std::string_view(call.path).substr(0, call.path.find('?'));
  const std::string_view last = path.substr(path.rfind('/') + 1);
  if (call.method == "POST" && last == "events") return {"{}"};
  if (last == "volumeattachments") return {R"({"kind":"List","items":[]})"};
  if (last == "kube-controller-manager") {
    if (scene_.setup.no_manager_lease) refuse(404, "not found");
    return {fmt::format(
        R"({{"spec":{{"acquireTime":"{}","renewTime":"{}",)"
        R"("holderIdentity":"a","leaseDurationSeconds":15}}}})",
        format_time(server_.controller_lease_acquired),
        format_time(server_.controller_down_since.value_or(scene_.now) + scene_.setup.skew))};
  }
  if (auto answer = route_installation(path, call)) return *std::move(answer);
  if (last == "pods" || last == "nodes" || last == "namespaces" || last == "leases")
    return list_all(last);
  if (const auto* node = std::ranges::find(kNodeNames, last); node != kNodeNames.end()) {
    const size_t index = node - kNodeNames.begin();
    if (!server_.node(index).exists) refuse(404, "not found");
    if (path.find("/leases/") == std::string_view::npos)
      return call.method == "GET" ? get_node(index) : patch_node(index, call);
    return {lease_of(index)};
  }
  if (const auto* ns = std::ranges::find(kNamespaces, last); ns != kNamespaces.end()) {
    return {namespace_json(ns - kNamespaces.begin(), server_.whitelist())};
  }
  const size_t pods = path.find("/pods/");
  if (pods == std::string_view::npos) {
    scene_.fail("simulator/route", "{} {}", call.method, call.path);
    refuse(404, "not found");
  }
  const std::string_view rest = path.substr(pods + std::string_view("/pods/").size());
  const std::string_view name = rest.substr(0, rest.find('/'));
  const StoredPod* pod = server_.pod(std::ranges::find(kPodNames, name) - kPodNames.begin());
  if (pod == nullptr) refuse(404, "not found");
  return route_pod(*pod, rest.substr(name.size()), call);
}

Answer Connection::route_pod(const StoredPod& stored, std::string_view subresource,
                             const Call& call) {
  static JsonParser parser;
  if (call.method == "GET") {
    pod_read_ = stored.version;
    return {to_json(stored)};
  }
  const NodeReading read = stored.node ? nodes_read_.at(*stored.node) : NodeReading();
  sender.intent.raced = read.at == scene_.now && read.version != server_.node(*stored.node).version;
  sender.intent.raced_pause = pauses_read_ != server_.pauses.version();
  if (call.method == "PATCH" && subresource.empty()) return patch_pod(stored, call);

  const Json body = parser.parse(call.body);
  const Json options = subresource == "/eviction" ? body["deleteOptions"] : body;
  const Json wanted = options[subresource == "/status" ? "metadata" : "preconditions"];
  const auto differs = [](Json field, int actual) {
    return field && field.text() != std::to_string(actual);
  };
  if (differs(wanted["uid"], stored.uid) || differs(wanted["resourceVersion"], stored.version) ||
      (wanted["resourceVersion"] &&
       server_.trouble_for(stored) == ApiServer::DeleteTrouble::kConflicts)) {
    refuse(409, "a precondition failed");
  }
  const size_t slot = stored.slot;
  if (subresource == "/status") return patch_status(stored, body["status"]);
  using enum Intent::Way;
  sender.intent.way = options["gracePeriodSeconds"].integer() == 0 ? kByForce : kPlain;
  if (subresource == "/eviction") {
    sender.intent.way = kEvictionApi;
    // It names no version of the pod, since a conflict would use up the budget.
    sender.intent.raced = sender.intent.raced || pod_read_ != stored.version;
  }
  hung = server_.trouble_for(stored) == ApiServer::DeleteTrouble::kHangs;
  const Reply reply = server_.delete_pod(slot, sender);
  if (reply.status == 200) return {"{}"};
  if (reply.status == 403) refuse(hung ? 0 : 403, reply.message);
  throw ApiError(429, "no budget", R"({"details":{"causes":[{"reason":"DisruptionBudget"}]}})");
}

Answer Connection::patch_status(StoredPod pod, Json status) {
  EvictionConditions& stored = pod.conditions;
  status["conditions"].each([&](Json each) {
    const auto date = each["lastTransitionTime"].time();
    const bool holds = each["status"].text() == "True";
    scene_.say("    the leader sets {} of {} to {}", each["type"].text(), pod.name(),
               !date   ? "nothing"
               : holds ? "True"
                       : "False");
    if (each["type"].text() != "DisruptionTarget") {
      stored.proof = date;
      return;
    }
    stored.disrupted = holds ? date : std::nullopt;
    stored.taken_off = holds ? std::nullopt : date;
    stored.probed = each["lastProbeTime"].time().has_value();
  });
  pod.finished = pod.finished || status["phase"];
  const size_t slot = pod.slot;
  server_.store(std::move(pod));
  return {to_json(*server_.pod(slot))};
}

Answer Connection::list_all(std::string_view resource) {
  std::string items;
  const auto add = [&](const std::string& item) { items.append(items.empty() ? "" : ",") += item; };
  for (size_t i = 0; resource == "pods" && i < kPodCount; ++i) {
    if (const StoredPod* pod = server_.pod(i)) add(to_json(*pod));
  }
  for (size_t i = 0; resource == "nodes" && i < kNodeCount; ++i) {
    if (server_.node(i).exists) add(get_node(i).body);
  }
  for (size_t i = 0; resource == "leases" && i < kNodeCount; ++i) {
    if (server_.node(i).exists) add(lease_of(i));
  }
  for (size_t i = 0; resource == "namespaces" && i < kNamespaces.size(); ++i) {
    add(namespace_json(i, server_.whitelist()));
  }
  return {fmt::format(R"({{"kind":"List","metadata":{{"resourceVersion":"{}"}},"items":[{}]}})",
                      server_.version(), items)};
}

std::string Connection::lease_of(size_t node) const {
  const Time renewed = server_.lease_renewed(node);
  return fmt::format(
      R"({{"metadata":{{"name":"{}","resourceVersion":"{}","managedFields":[{{"time":"{}"}}]}},)"
      R"("spec":{{"renewTime":"{}","leaseDurationSeconds":40}}}})",
      kNodeNames.at(node), renewed, format_time(renewed),
      format_time(renewed - (scene_.setup.slow_kubelets ? 60 : 0)));
}

Answer Connection::get_node(size_t index) {
  nodes_read_.at(index) = {scene_.now, server_.node(index).version};
  return {to_json(server_.node(index))};
}

Answer Connection::patch_node(size_t index, const Call& call) {
  JsonParser parser;
  const Json patch = parser.parse(call.body);
  StoredNode node = server_.node(index);
  if (patch["metadata"]["resourceVersion"].text() != std::to_string(node.version))
    refuse(409, "the object has been modified");
  if (const auto marked = patch["metadata"]["annotations"]["reprieve/tainted"].time())
    node.tainted_by_guard = *marked;
  node.taints.clear();
  patch["spec"]["taints"].each([&](Json each) {
    node.taints.push_back({each["key"].string(), each["value"].string(), each["effect"].string(),
                           each["timeAdded"].time()});
  });
  sender.intent.raced_pause = pauses_read_ != server_.pauses.version();
  scene_.say("    the leader writes the taints of {}", kNodeNames.at(index));
  server_.watchers.fencing(node, sender);
  server_.store(std::move(node), "reprieve");
  return get_node(index);
}

Answer Connection::patch_pod(const StoredPod& stored, const Call& call) {
  StoredPod pod = stored;
  if (!apply_patch(call.body, pod)) refuse(422, "the patch does not apply");
  if (pod.version != stored.version) refuse(409, "the object has been modified");
  if (sender.user.name == kLeader.name) sender.intent.policies.push_back(server_.policy->spec);
  Sender writer = sender;
  if (sender.user.name == kLeader.name && pod.state == stored.state &&
      pod.tolerations != stored.tolerations && std::ranges::all_of(kKeys, [&](Key key) {
        return time_for(pod.tolerations, key) == time_for(stored.tolerations, key);
      }))
    writer.intent.kind = Intent::Kind::kNudge;
  Reply reply = server_.write(pod, writer);
  if (reply.status != 200) refuse(reply.status, reply.message);
  return {to_json(*server_.pod(pod.slot)), std::move(reply.warnings)};
}

}  // namespace reprieve::sim
