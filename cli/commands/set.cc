#include "cli/commands/write_command.h"
#include "control/inspect/installation.h"

namespace reprieve {
namespace {

void require_reconciler(Client& client, const std::string& ns) {
  const Probe probe = Installation(client, ns).probe(ns);
  if (probe.field("reconcile") == "true") return;
  throw InputError(std::string("--no-wait leaves timers for the reconciler to set, but ") +
                   (probe.answers.empty() ? "the webhook does not answer" : "that is off") +
                   ". Run set without it");
}

}  // namespace

int run_set(const SetOptions& options) {
  const SetTerms terms{flag_duration("--evict-after", options.evict_after), options.from == "now",
                       options.no_wait, options.release, options.no_earlier};
  Client client(load_cluster(options.write.select.cluster));
  const Selection selection(client, options.write.select, {});
  if (options.no_wait) require_reconciler(client, selection.ns());
  const auto plan = [&](const LivePod& pod, const NodeRef& node) {
    return plan_set(pod, terms, selection.situation(node));
  };
  return run_write_command(client, selection, options.write,
                           {"set", "Change", "changed", !options.no_wait, plan});
}

}  // namespace reprieve
