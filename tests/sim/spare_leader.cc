#include "tests/sim/spare_leader.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

namespace reprieve::sim::spares {

SpareLeader::SpareLeader(Stage& stage)
    : stage_(stage),
      cluster_(stage.cluster),
      view_(*this, cache_, *this, troubles_,
            {.guard = true, .may_patch_nodes = stage.may_patch_nodes},
            [&stage] { return stage.policy; }),
      report_([&scene = stage.scene](const GuardEvent& event) {
        scene.say("    the leader: {} {}", event.fields.front().second, event.what);
      }) {
  using enum ClusterCache::Resource;
  for (const Resource resource : {kPods, kNodes, kNamespaces, kLeases}) cache_.listing(resource);
  watched(kNamespaces, R"({"metadata":{"name":"shop"}})");
  for (const Replica& pod : cluster_.pods) watched(kPods, to_json(pod, cluster_));
  for (const Machine& machine : cluster_.machines) {
    watched(kNodes, to_json(machine));
    watched(kLeases, lease_json(machine));
  }
  follow_watches();
  for (const Resource resource : {kPods, kNodes, kNamespaces, kLeases}) {
    cache_.listed(resource);
    cache_.set_current(resource, true);
  }
}

void SpareLeader::watched(Resource resource, std::string object, bool deleted) {
  watch(resource).backlog.emplace_back(std::move(object), deleted);
}

void SpareLeader::follow_watches() {
  for (size_t i = 0; i < watches_.size(); ++i) {
    if (now() < watches_.at(i).lags_until) continue;
    for (const auto& [object, deleted] : std::exchange(watches_.at(i).backlog, {})) {
      (cache_.*(deleted ? &ClusterCache::deleted : &ClusterCache::changed))(
          static_cast<Resource>(i), parser_.parse(object));
    }
  }
}

void SpareLeader::start(std::function<void()> call, Done done) {
  calls_.emplace_back(std::move(call), std::move(done));
}

void SpareLeader::run() {
  constexpr int kMostTurns = 50;
  for (int turns = 0; turns < kMostTurns; ++turns) {
    follow_watches();
    view_.step();
    keeper_->step(stage_.scene.instant());
    if (!std::exchange(shared_.is_behind, false) && calls_.empty()) return;
    for (auto& [call, done] : std::exchange(calls_, {})) Workers::run(call, std::move(done))();
  }
  stage_.scene.fail("spares/spin", "{} turns in one second", kMostTurns);
}

Answer SpareLeader::send(const Call& call) {
  using enum Ambush::Kind;
  // Without its Lease, the controller manager counts as running.
  if (call.path.ends_with("kube-controller-manager")) throw ApiError(404, "not found");
  std::optional<Ambush>& next = stage_.ambush;
  if (!next || next->requests_before-- > 0) return {route(call)};
  const Ambush ambush = *std::exchange(next, std::nullopt);
  stage_.scene.say("    ambush {} at {} {}", static_cast<int>(ambush.kind), call.method, call.path);
  if (ambush.kind == kKillBefore) throw Killed();
  if (ambush.kind == kServerError) throw ApiError(500, "etcd is unavailable");
  if (ambush.kind == kInterleave) ambush.interleaved();
  std::string body = route(call);
  if (ambush.kind == kKillAfter) throw Killed();
  if (ambush.kind == kAnswerLost) throw ApiError(0, "the connection was reset");
  return {std::move(body)};
}

std::string SpareLeader::route(const Call& call) {
  const std::string_view path = std::string_view(call.path).substr(0, call.path.find('?'));
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const auto pod = std::ranges::find(cluster_.pods, name, &Replica::name);
  auto* const machine = std::ranges::find(cluster_.machines, name, &Machine::name);
  const bool is_node = machine != cluster_.machines.end();
  if (call.method != "GET") {
    if (!is_node && pod == cluster_.pods.end()) throw ApiError(404, "not found");
    std::string body = is_node ? write_node(*machine, call) : write_pod(*pod, call);
    if (++stage_.writes == stage_.killed_after_write) throw Killed();
    return body;
  }
  if (is_node) return path.starts_with("/apis/") ? lease_json(*machine) : to_json(*machine);
  if (pod != cluster_.pods.end()) return to_json(*pod, cluster_);
  if (name.starts_with("web")) return read_owner(name);
  if (!name.ends_with('s')) throw ApiError(404, "not found");
  std::string items;
  for (const Replica& each : cluster_.pods) {
    if (name == "pods") items.append(items.empty() ? "" : ",") += to_json(each, cluster_);
  }
  return fmt::format(R"({{"kind":"List","metadata":{{"resourceVersion":"{}"}},"items":[{}]}})",
                     cluster_.version(), items);
}

std::string SpareLeader::read_owner(std::string_view name) const {
  if (!cluster_.exists) throw ApiError(404, "not found");
  const auto set = std::ranges::find(cluster_.sets, name, &Revision::name);
  const bool is_set = set != cluster_.sets.end();
  nlohmann::json out;
  out["metadata"] = {{"name", name}, {"uid", name}};
  out["metadata"]["annotations"]["deployment.kubernetes.io/revision"] =
      std::to_string(set - cluster_.sets.begin() + (is_set ? 1 : 0));
  out["spec"]["progressDeadlineSeconds"] = kProgressDeadline;
  if (!is_set) return out.dump();
  out["metadata"]["ownerReferences"].push_back({{"apiVersion", "apps/v1"},
                                                {"kind", "Deployment"},
                                                {"name", "web"},
                                                {"uid", "web"},
                                                {"controller", true}});
  out["spec"]["replicas"] = set->replicas;
  out["spec"]["selector"]["matchLabels"] = {{"app", "web"}, {"pod-template-hash", set->hash}};
  return out.dump();
}

std::string SpareLeader::write_pod(Replica& pod, const Call& call) {
  const Json body = parser_.parse(call.body);
  const Json metadata = body[call.method == "DELETE" ? "preconditions" : "metadata"];
  const Json version = metadata["resourceVersion"];
  if (version && version.text() != std::to_string(pod.version)) throw ApiError(409, "conflict");
  if (call.method == "DELETE") {
    if (cluster_.exists) stage_.scene.fail("spares/deleted", "{} has a ReplicaSet", pod.name());
    cluster_.remove(pod, "the leader");
    return to_json(pod, cluster_);
  }
  const Replica before = pod;
  // The product's reader takes a null for an absent member.
  const nlohmann::json changes = nlohmann::json::parse(call.body)["metadata"]["annotations"];
  for (const auto& [key, value] : changes.items()) {
    pod.annotations.erase(key);
    if (!value.is_null()) pod.annotations[key] = value.get<std::string>();
  }
  if (const Json hash = metadata["labels"]["pod-template-hash"]) pod.hash = hash.text();
  metadata["ownerReferences"].each([&](Json owner) {
    if (owner["$patch"] && owner["uid"].text() != pod.owner_name)
      stage_.scene.fail("spares/two-controllers", "{} keeps its old controller", pod.name());
    pod.owner_kind = owner["kind"].text();
    pod.owner_name = owner["name"].text();
  });
  cluster_.store(pod);
  stage_.written(before, pod);
  return to_json(pod, cluster_);
}

std::string SpareLeader::write_node(Machine& machine, const Call& call) {
  const Json patch = parser_.parse(call.body);
  if (patch["metadata"]["resourceVersion"].text() != std::to_string(machine.version))
    throw ApiError(409, "conflict");
  if (!stage_.may_patch_nodes) stage_.scene.fail("spares/forbidden", "a node is patched");
  machine.taints.clear();
  patch["spec"]["taints"].each([&](Json each) {
    machine.taints.push_back(
        {each["key"].string(), "", each["effect"].string(), each["timeAdded"].time()});
  });
  cluster_.store(machine);
  return to_json(machine);
}

}  // namespace reprieve::sim::spares
