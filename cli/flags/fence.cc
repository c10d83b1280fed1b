// `fence` and `unfence`
#include "cli/commands/fence.h"

#include "cli/flags/flags.h"

namespace reprieve {
namespace {

constexpr const char* kFenceHelp =
    R"(Adds the taint node.kubernetes.io/out-of-service, so that Kubernetes removes the node's pods and
detaches their volumes without its kubelet. No pause, hold or disruption budget stops that. Use it
only on a machine that you know is off: one that is only cut off goes on writing.

It refuses a node that is Ready or still renews its Lease, lists the pods, asks, and then waits for
them to go. Exit status 1 means that a node was not fenced, or that pods are left.

Example:
  kubectl reprieve fence edge-7)";

constexpr const char* kUnfenceHelp =
    R"(Takes node.kubernetes.io/out-of-service off, whoever put it on.

Example:
  kubectl reprieve unfence edge-7)";

void add_fenced_nodes(CLI::App& command, FenceOptions& options) {
  command.add_option("nodes", options.nodes, "Their names")->required()->take_all();
  add_cluster_flags(command, options.cluster, "Not used: a node has no namespace");
  add_output(command, options.output);
}

}  // namespace

void add_fence_commands(CLI::App& app, Run& chosen) {
  const auto [fence, options] =
      add_command(app, chosen, "fence", "Have the pods of a machine that is off replaced",
                  kFenceHelp, run_fence);
  add_fenced_nodes(*fence, *options);
  fence->add_flag("--dry-run", options->dry_run, "Only list what would be replaced");
  fence->add_flag("-y,--yes", options->yes, "The machines are off; do not ask");
  fence->add_option("--timeout", options->timeout, "How long to wait for the pods to go")
      ->capture_default_str();
  const auto [unfence, its_options] = add_command(
      app, chosen, "unfence", "Put a fenced node back in service", kUnfenceHelp, run_unfence);
  add_fenced_nodes(*unfence, *its_options);
}

}  // namespace reprieve
