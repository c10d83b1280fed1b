// `pause` and `resume`
#include "cli/commands/pause.h"

#include "cli/flags/flags.h"

namespace reprieve {
namespace {

constexpr const char* kPauseHelp =
    R"(One write stops every taint eviction of the pods that it covers: running timers, fired ones, and
taints that a pod does not tolerate. It needs the guard. Exit status 1 means that the pause was
made, but cannot be relied on or matches nothing.

It does not stop node.kubernetes.io/out-of-service, a drain, a scale-down or kubectl delete.

Examples:
  kubectl reprieve pause -A --for 1h --reason INC-4711
  kubectl reprieve pause -A --node-selector topology.kubernetes.io/zone=a --name zone-a
  kubectl reprieve pause -n shop -l app=db
  kubectl reprieve pause -A --from 2027-01-09T02:00:00Z --for 2h --name maintenance)";

constexpr const char* kResumeHelp =
    R"(Pods whose node has recovered stay, and overdue ones go. It first shows how many, and asks.
The Pause remains as a record. Naming a scheduled one cancels it.

With --only, the pause goes on, and the selected pods are let out of it.

Examples:
  kubectl reprieve resume zone-a
  kubectl reprieve resume zone-a --only -n shop deployment/web
  kubectl reprieve resume --all --yes)";

void add_pause(CLI::App& app, Run& chosen) {
  const auto [command, options] = add_command(
      app, chosen, "pause", "Stop taint evictions with one write", kPauseHelp, run_pause);
  add_select_flags(*command, options->select);
  command->get_option("pods")->description("KIND/NAME of one workload");
  add_output(*command, options->output);
  command->add_option("--name", options->name, "Of the Pause; by default, a new one")
      ->check(not_empty);
  auto* length = command->add_option("--for", options->duration,
                                     "Such as 30m or 2h; by default, until resumed");
  command->add_option("--from", options->from, "When it begins, in RFC 3339; by default, now")
      ->check(not_empty);
  command->add_option("--until", options->until, "When it ends, in RFC 3339")
      ->check(not_empty)
      ->excludes(length);
  command->add_flag("--dry-run", options->dry_run, "Ask the API server, and store nothing");
  command->add_flag("-y,--yes")->description("Changes nothing, since pause never asks");
  command->add_option("--reason", options->reason, "Why, for whoever finds it");
}

void add_resume(CLI::App& app, Run& chosen) {
  const auto [command, options] =
      add_command(app, chosen, "resume", "End a pause", kResumeHelp, run_resume);
  command->add_option("pauses", options->names, "Their names; with --only, also KIND/NAME")
      ->take_all();
  command->add_flag("--all", options->all, "Every pause that is in force");
  auto* only = command->add_flag("--only", options->only, "Let only the selected pods out");
  add_cluster_flags(*command, options->select.cluster, "With --only; by default, the context's");
  for (CLI::Option* flag : add_scope_flags(*command, options->select)) flag->needs(only);
  command->add_flag("-y,--yes", options->yes, "Do not ask");
  add_output(*command, options->output);
  command->add_flag("--force", options->force, "Even if no replica is there to take over");
}

}  // namespace

void add_pause_commands(CLI::App& app, Run& chosen) {
  add_pause(app, chosen);
  add_resume(app, chosen);
}

}  // namespace reprieve
