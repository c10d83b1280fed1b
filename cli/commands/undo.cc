#include "cli/commands/write_command.h"
#include "control/inspect/known_policy.h"
#include "policy/timing/policy_undo.h"

namespace reprieve {

int run_undo(const UndoOptions& options) {
  Client client(load_cluster(options.write.select.cluster));
  const Selection selection(client, options.write.select, {});
  const Installation installation(client, selection.ns());
  const auto policy = policy_if_any(installation, options.policy, selection.ns(),
                                    "records are not checked against the policy's max");
  const auto plan = [&](const LivePod& pod, const NodeRef& node) {
    const PodDetails& details = selection.details(pod);
    const UndoTerms terms{.allow_earlier = options.allow_earlier,
                          .plugin_wrote_hold = details.plugin_wrote_hold,
                          .plugin_wrote_time = details.plugin_wrote_time};
    Plan planned = policy ? plan_undo_under(pod, installation.view(*policy, pod), terms,
                                            selection.situation(node))
                          : plan_undo(pod, terms, selection.situation(node));
    if (planned.earlier && !planned.writes()) planned.note += "; give --allow-earlier for that";
    return planned;
  };
  return run_write_command(client, selection, options.write,
                           {LastChange::kUndo, "Undo changes to", "undone", true, plan});
}

}  // namespace reprieve
