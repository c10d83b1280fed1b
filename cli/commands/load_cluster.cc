#include <algorithm>

#include "control/inspect/selection.h"
#include "kube/client/kuberc.h"

namespace reprieve {

ClusterConfig load_cluster(const ClusterOptions& options) {
  const KubectlFlags& flags = options.flags;
  ClusterConfig config = load_kubeconfig(options.kubeconfig, options.context, flags);
  if (config.exec) config.exec->command = permitted_plugin(config.exec->command, flags.kuberc);
  constexpr EvictAfter kLongestRequest(86400);
  if (flags.request_timeout.empty()) return config;
  try {
    const EvictAfter time = parse_duration(flags.request_timeout);
    // As in kubectl, 0 asks for no particular limit.
    if (time != EvictAfter(0)) {
      config.request_timeout = std::chrono::seconds(std::min(time, kLongestRequest).seconds());
    }
  } catch (const InputError& error) {
    throw InputError(error.in("--request-timeout"));
  }
  return config;
}

}  // namespace reprieve
