#include "cli/commands/connect.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "cli/commands/commands.h"
#include "cli/print/output.h"
#include "control/guard/resource_calls.h"
#include "kube/client/kubeconfig.h"
#include "kube/client/list.h"

namespace reprieve {

ClusterConfig load_cluster(const ClusterOptions& options) {
  const KubectlFlags& flags = options.flags;
  ClusterConfig config = load_kubeconfig(options.kubeconfig, options.context, flags);
  if (config.exec) config.exec->command = permitted_plugin(config.exec->command, flags.kuberc);
  constexpr EvictAfter kLongestRequest(86400);
  if (flags.request_timeout.empty()) return config;
  const EvictAfter time = flag_duration("--request-timeout", flags.request_timeout);
  // As in kubectl, 0 asks for no particular limit.
  if (time != EvictAfter(0)) {
    config.request_timeout = std::chrono::seconds(std::min(time, kLongestRequest).seconds());
  }
  return config;
}

int report_gaps(const Selection& selection) {
  for (const auto* gaps : {&selection.missing(), &selection.unreadable()}) {
    for (const auto& [what, why] : *gaps) warn(fmt::format("{}: {}", what, why));
  }
  const bool unmatched = selection.options().require_match && selection.is_empty();
  if (unmatched) warn("no pods are selected " + selection.where());
  return selection.missing().empty() && !unmatched ? kExitFine : kExitFindings;
}

std::vector<std::string> names_in_cluster(std::string_view resource,
                                          const ClusterOptions& options) {
  constexpr std::chrono::seconds kCompletionTime{5};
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
      const bool ended = resource == "pauses" && object["status"]["ended"];
      if (!ended) names.push_back(object["metadata"]["name"].string());
    };
    const std::string& ns = options.ns.empty() ? client.config().ns : options.ns;
    const std::string path =
        resource == "pauses" ? kPausesPath : core_path(resource, resource == "pods" ? ns : "");
    list(client, {.path = path, .stop = too_long.get_token()}, keep, skip_unreadable);
  } catch (const std::runtime_error&) {
    // A message would land in the middle of the line that is being typed.
  }
  return names;
}

}  // namespace reprieve
