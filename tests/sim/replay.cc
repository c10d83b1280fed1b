#include "tests/sim/replay.h"

#include <iostream>

#include "kube/objects/objects.h"
#include "tests/sim/eviction_controller.h"

namespace reprieve::sim {
namespace {

std::optional<Time> deletion_in(Json history) {
  Scene scene({}, nullptr, nullptr);
  ApiServer server(scene);
  ManagerState manager;
  EvictionController controller(scene, server, manager);
  std::optional<Time> deleted;
  controller.hooks.delete_pod = [&](size_t) {
    deleted = deleted.value_or(scene.now - kStart);
    return true;
  };
  server.webhook_up = false;
  server.watchers.written = [](const Write&) {};
  server.watchers.pod = [&](auto* before, auto* after) { controller.pod_changed(before, after); };
  server.watchers.node = [&](auto& before, auto& after) { controller.node_changed(before, after); };
  server.write({.node = 0}, {kTenant});
  const auto run_until = [&](Time end) {
    for (; controller.next_due() <= end; controller.run()) scene.now = controller.next_due();
    scene.now = end;
  };
  history.each([&](Json step) {
    run_until(kStart + step["at"].integer().value_or(0));
    StoredPod pod = *server.pod(0);
    pod.tolerations = read_live_pod(step["pod"]).settings.tolerations;
    server.store(std::move(pod));
    StoredNode node = server.node(0);
    node.taints = read_node(step["node"]).taints;
    server.store(std::move(node), "");
  });
  run_until(kForever - 1);
  return deleted;
}

}  // namespace

int replay_histories() {
  JsonParser parser;
  for (std::string line; std::getline(std::cin, line);) {
    const auto deleted = deletion_in(parser.parse(line));
    fmt::print("{}\n", deleted ? std::to_string(*deleted) : "null");
  }
  return 0;
}

}  // namespace reprieve::sim
