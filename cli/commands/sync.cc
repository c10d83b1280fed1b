#include "cli/commands/write_command.h"
#include "control/inspect/installation.h"

namespace reprieve {

int run_sync(const SyncOptions& options) {
  Client client(load_cluster(options.write.select.cluster));
  const Selection selection(client, options.write.select, {});
  const Installation installation(client, selection.ns());
  const Policy policy =
      installation.policy(options.policy, [&] { return installation.probe(selection.ns()); });
  const auto plan = [&](const LivePod& pod, const NodeRef& node) {
    Plan planned = plan_by_policy(pod, installation.view(policy, pod), selection.situation(node),
                                  options.allow_earlier);
    if (planned.earlier && !planned.writes()) planned.note += "; give --allow-earlier for that";
    return planned;
  };
  return run_write_command(client, selection, options.write,
                           {"sync", "Change", "changed", true, plan});
}

}  // namespace reprieve
