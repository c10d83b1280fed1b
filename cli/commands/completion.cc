#include "cli/commands/completion.h"

#include <thread>

#include "cli/commands/connect.h"
#include "kube/client/list.h"

namespace reprieve {
namespace {

constexpr std::chrono::seconds kCompletionTime{5};

std::string collection_of(Named kind, const std::string& ns) {
  if (kind == Named::kPauses) return "/apis/eviction.reprieve/v1/pauses";
  if (kind == Named::kPods) return core_path("pods", ns);
  return core_path(kind == Named::kNodes ? "nodes" : "namespaces");
}

}  // namespace

std::vector<std::string> names_in_cluster(Named kind, const ClusterOptions& options) {
  std::vector<std::string> names;
  std::stop_source too_long;
  const std::jthread timer([&](const std::stop_token& done) {
    if (sleep_for(kCompletionTime, done)) too_long.request_stop();
  });
  try {
    ClusterConfig config = load_cluster(options);
    if (config.exec && config.exec->interactive_mode == "Always") return names;
    if (config.exec) config.exec->interactive_mode = "Never";
    Client client(std::move(config));
    const auto keep = [&](Json object) {
      const bool ended = kind == Named::kPauses && object["status"]["ended"];
      if (!ended) names.push_back(object["metadata"]["name"].string());
    };
    list(client, collection_of(kind, options.ns.empty() ? client.config().ns : options.ns), keep,
         too_long.get_token(), [](const UnreadableObject&) {});
  } catch (const std::runtime_error&) {
    // A message would land in the middle of the line that is being typed.
  }
  return names;
}

}  // namespace reprieve
