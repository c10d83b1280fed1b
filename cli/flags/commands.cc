// The help and the flags of every command but `serve`.

#include "cli/commands/commands.h"

#include "cli/flags/flags.h"

namespace reprieve {
namespace {

constexpr const char* kCheckHelp =
    R"(Exit status: 0 no findings, 1 findings, 2 unreadable input.

Examples:
  reprieve check --policy policy.yaml
  reprieve check --policy policy.yaml manifests/
  reprieve check --policy policy.yaml --exclude testdata -o github .
  helm template shop ./chart | reprieve check --policy policy.yaml -n shop -)";

void check_flags(Flags flags, CheckOptions& options) {
  flags.text("--policy", options.policy_file, "Policy file; without one, the defaults");
  flags.defaulted("-n,--namespace", options.ns, "For objects that name none");
  flags
      .repeated("--exclude", options.excluded,
                "Skip files and folders that match this glob; may be repeated")
      ->check(not_empty);
  flags.choice("-o,--output", options.output,
               "json for scripts, sarif for code scanning, github for Actions' annotations",
               {"json", "sarif", "github"});
  flags.words("inputs", options.inputs, "Files, folders, or - for standard input");
}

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

void pause_flags(Flags flags, PauseOptions& options) {
  flags.select(options.select)->description("KIND/NAME of one workload");
  flags.output(options.output);
  flags.filled("--name", options.name, "Of the Pause; by default, a new one");
  flags.text("--for", options.duration, "Such as 30m or 2h; by default, until resumed");
  flags.filled("--from", options.from, "When it begins, in RFC 3339; by default, now");
  flags.filled("--until", options.until, "When it ends, in RFC 3339")->excludes("--for");
  flags.on_off("--dry-run", options.dry_run, "Ask the API server, and store nothing");
  flags.on_off("-y,--yes", options.yes, "Changes nothing, since pause never asks");
  flags.text("--reason", options.reason, "Why, for whoever finds it");
}

void resume_flags(Flags flags, ResumeOptions& options) {
  flags.words("pauses", options.names, "Their names; with --only, also KIND/NAME");
  flags.on_off("--all", options.all, "Every pause that is in force");
  flags.on_off("--only", options.only, "Let only the selected pods out");
  flags.cluster(options.select.cluster, "With --only; by default, the context's");
  for (CLI::Option* flag : flags.scope(options.select)) flag->needs("--only");
  flags.on_off("-y,--yes", options.yes, "Do not ask");
  flags.output(options.output);
  flags.on_off("--force", options.force, "Even if no replica is there to take over");
}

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

void unfence_flags(Flags flags, FenceOptions& options) {
  flags.words("nodes", options.nodes, "Their names")->required();
  flags.cluster(options.select.cluster, "Not used: a node has no namespace");
  flags.output(options.output);
}

void fence_flags(Flags flags, FenceOptions& options) {
  unfence_flags(flags, options);
  flags.on_off("--dry-run", options.dry_run, "Only list what would be replaced");
  flags.on_off("-y,--yes", options.yes, "The machines are off; do not ask");
  flags.defaulted("--timeout", options.timeout, "How long to wait for the pods to go");
}

constexpr const char* kScheduleHelp =
    R"(The controller's timers are not visible in the API, so times are worked out from taints and
tolerations. A time with ~ is an estimate, and one with <= is the latest that it can be.
It does not simulate the scheduler, so a replacement may find no room.

Examples:
  kubectl reprieve schedule -A
  kubectl reprieve schedule -n shop -l app=web -o json
  kubectl reprieve schedule -A --what-if unreachable --node-selector topology.kubernetes.io/zone=a)";

constexpr const char* kHistoryHelp =
    R"(It reads the guard's records, which last 30 days, so it works after Events and Nodes have gone.
Nodes select the outages. Namespaces, labels and workloads select the pods that are counted.

Examples:
  kubectl reprieve history -A --since 24h
  kubectl reprieve history -n shop deployment/web
  kubectl reprieve history -A --node-selector topology.kubernetes.io/zone=a --all)";

constexpr const char* kHoldHelp =
    R"(Pods nearest their deadline go first. It works without the webhook.

A hold does not stop:
  - a timer that has fired: the deletion may be queued for minutes;
  - a NoExecute taint that the pod does not tolerate, or node.kubernetes.io/out-of-service;
  - a drain, preemption, node pressure, the descheduler or kubectl delete;
  - a pod on a failed node from leaving its Services' endpoints;
  - a cloud's node repair from replacing the node.

Examples:
  kubectl reprieve hold -n shop web-0
  kubectl reprieve hold -A --node-selector topology.kubernetes.io/zone=a --yes)";

constexpr const char* kReleaseHelp =
    R"(On a node that is still tainted, the pod's full time starts again. It works without the webhook.

Examples:
  kubectl reprieve release -n shop web-0
  kubectl reprieve release -A --node edge-7,edge-8 --yes)";

constexpr const char* kSetHelp =
    R"(A deadline that has passed means eviction now. Where a taint has no timeAdded, the time counts
from now. If it is interrupted, no pod is evicted early; run it again to finish.

Examples:
  kubectl reprieve set -n shop -l app=web --evict-after 24h
  kubectl reprieve set -n shop deployment/web --evict-after 0s --release
  kubectl reprieve set -A --node edge-7 --evict-after 10m --from now --dry-run)";

constexpr const char* kUndoHelp =
    R"(It takes back hold, release, set and edits of the two annotations, and touches nothing else.
It works without the webhook.

Examples:
  kubectl reprieve undo -A --node-selector topology.kubernetes.io/zone=a --require-match
  kubectl reprieve undo -n shop statefulset/db --allow-earlier)";

constexpr const char* kExplainHelp = R"(Examples:
  kubectl reprieve explain -n shop web-0
  kubectl reprieve explain -n shop deployment/web -o json)";

constexpr const char* kListHelp =
    R"(NEW TIME is what sync would give, with every rule enforced. It changes nothing.

Examples:
  kubectl reprieve list -A
  kubectl reprieve list -A --policy policy.yaml)";

constexpr const char* kSyncHelp =
    R"(Authors' own times, holds and times from `set` stay. It also finishes interrupted retimes.

Examples:
  kubectl reprieve sync -A --dry-run
  kubectl reprieve sync -n shop --policy policy.yaml --allow-earlier)";

constexpr const char* kStatusHelp =
    R"(It sends a dry run and stores nothing. Exit status 1 means that something needs attention.

Examples:
  kubectl reprieve status
  kubectl reprieve status -n shop --context production)";

void add_policy_flags(Flags flags, PolicyOptions& options) {
  flags.filled("--policy", options.file, "Policy file; by default, the cluster's policy");
  flags
      .text("--policy-configmap", options.config_map,
            "NS/NAME of a ConfigMap with the key policy.yaml")
      ->excludes("--policy");
}

void schedule_flags(Flags flags, ScheduleOptions& options) {
  flags.select(options.select);
  flags.filled("--what-if", options.what_if,
               "KEY[=VALUE] of a taint to suppose on the selected nodes");
  flags.on_off("-w,--watch", options.watch, "Show it again at each change")->excludes("--what-if");
  flags.on_off("--all", options.all, "Cut no long list short");
  flags.output(options.output);
}

void history_flags(Flags flags, HistoryOptions& options) {
  flags.select(options.select);
  flags.defaulted("--since", options.since, "How far back to look");
  flags.on_off("--all", options.all, "Give each node a line, and cut no long list short");
  flags.output(options.output);
}

void add_set_flags(Flags flags, WriteOptions& options) {
  SetTerms& terms = options.request.set;
  flags.text("--evict-after", options.evict_after, "Such as 90, 1h30m, 2d or never")->required();
  flags.choice("--from", options.from, "What the time counts from", {"taint", "now"})
      ->capture_default_str();
  flags.on_off("--release", terms.release, "Also lift holds");
  flags.on_off("--no-earlier", terms.no_earlier, "Leave alone pods that would go sooner");
  flags.on_off("--no-wait", terms.hand_over,
               "Only cancel the running timers, and leave the new ones to the reconciler");
}

template <WriteRequest::Kind kind>
void write_flags(Flags flags, WriteOptions& options) {
  using enum WriteRequest::Kind;
  options.request.kind = kind;
  if (kind == kSet) add_set_flags(flags, options);
  if (kind == kSync || kind == kUndo) {
    add_policy_flags(flags, options.request.policy);
    flags.on_off("--allow-earlier", options.request.allow_earlier,
                 "Also bring pending evictions forward");
  }
  flags.select(options.select);
  flags.on_off("--dry-run", options.dry_run, "Ask the API server, and store nothing");
  flags.on_off("-y,--yes", options.yes, "Do not ask before changing several pods");
  flags.text("--reason", options.reason, "Why, for the Event and the log");
  flags.output(options.output);
  flags.number("--parallel", options.parallel, "Requests to send at once", 256);
  if (!options.request.retimes_timers()) return;
  flags.defaulted("--confirm-timeout", options.confirm_timeout,
                  "How long to wait for a silent controller manager to confirm a cancel");
  if (kind != kSync) return;
  const char* help = "Free what the guard, or all of Reprieve, has left behind";
  flags.choice("--removed", options.removed, help, {"guard", "all"})
      ->excludes("--policy", "--policy-configmap");
}

void view_flags(Flags flags, ViewOptions& options) {
  flags.select(options.select);
  add_policy_flags(flags, options.policy);
  flags.output(options.output);
}

void status_flags(Flags flags, ViewOptions& options) {
  flags.cluster(options.select.cluster, "Where to send the dry run");
  add_policy_flags(flags, options.policy);
  flags.output(options.output);
}

}  // namespace

void add_commands(Commands commands) {
  using enum WriteRequest::Kind;
  commands.add("check", "Judge a policy and manifests, with no cluster", kCheckHelp, run_check,
               check_flags);
  commands.add("pause", "Stop taint evictions with one write", kPauseHelp, run_pause, pause_flags);
  commands.add("resume", "End a pause", kResumeHelp, run_resume, resume_flags);
  commands.add("fence", "Have the pods of a machine that is off replaced", kFenceHelp, run_fence,
               fence_flags);
  commands.add("unfence", "Put a fenced node back in service", kUnfenceHelp, run_unfence,
               unfence_flags);
  commands.add("schedule", "Show which pods will be evicted, when and why", kScheduleHelp,
               run_schedule, schedule_flags);
  commands.add("history", "Show past outages, and what they cost", kHistoryHelp, run_history,
               history_flags);
  commands.add("hold", "Stop taints from evicting pods", kHoldHelp, run_write, write_flags<kHold>);
  commands.add("release", "Lift a hold", kReleaseHelp, run_write, write_flags<kRelease>);
  commands.add("set", "Give pods a new time, even if their timers are running", kSetHelp, run_write,
               write_flags<kSet>);
  commands.add("undo", "Put back what pods' authors had", kUndoHelp, run_write, write_flags<kUndo>);
  commands.add("sync", "Bring running pods to the policy", kSyncHelp, run_write,
               write_flags<kSync>);
  commands.add("explain", "Show why pods have their times", kExplainHelp, run_explain, view_flags);
  commands.add("list", "Show the times of each workload", kListHelp, run_list, view_flags);
  commands.add("status", "Show whether Reprieve is working", kStatusHelp, run_status, status_flags);
}

}  // namespace reprieve
