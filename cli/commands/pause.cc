#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>
#include <random>

#include "cli/commands/commands.h"
#include "cli/commands/connect.h"
#include "cli/commands/status.h"
#include "cli/print/json_output.h"
#include "cli/print/output.h"
#include "control/guard/resource_calls.h"
#include "kube/client/api.h"
#include "policy/model/labels.h"
#include "report/rights.h"

namespace reprieve {
namespace {

// Not by generateName: a request that is sent again must not make a second one.
std::string new_pause_name() { return fmt::format("pause-{:06x}", std::random_device()() >> 8U); }

std::optional<Time> flag_time(std::string_view flag, const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(parse_flag(flag, text, parse_typed_time));
}

Pause make_pause(Client& client, const Pause& wanted, bool dry_run) {
  try {
    return create_pause(client, wanted, {}, dry_run);
  } catch (const ApiError& error) {
    if (error.status() == 409) return get_pause(client, wanted.name);
    if (error.status() != 404) throw;
    throw InputError(
        "this cluster has no Pause resource: the chart's guard.enabled is off. Use kubectl "
        "reprieve hold" +
        Rights(client, wanted.scope.namespaces.empty() ? "" : wanted.scope.namespaces[0])
            .note(Right::kPatchPods));
  }
}

// Running the same command again is no error, but must not pass for what it did not do.
void check_is_as_asked(const Pause& stored, const Pause& wanted, Time now) {
  if (stored.is_over(now))
    throw InputError("Pause " + stored.name +
                     " has ended, and is kept as a record. Give another --name");
  if (stored.scope != wanted.scope) {
    throw InputError(fmt::format("Pause {} is {} for {}. Give another --name", stored.name,
                                 stored.in_force(now) ? "in force" : "scheduled",
                                 stored.scope.description()));
  }
  if (stored.from != wanted.from && (stored.is_scheduled(now) || wanted.is_scheduled(now))) {
    throw InputError(fmt::format("Pause {} is there, and begins at {}. Give another --name",
                                 stored.name, format_time(stored.start())));
  }
  if (stored.until != wanted.until) warn("Pause " + stored.name + " was there, and keeps its end");
}

// The scheme of the providerID of one of the covered nodes, such as "aws". Empty if none has one
// from a cloud.
std::string cloud_of(Client& client, const PauseScope& scope) {
  // These tools set a providerID on machines that nothing replaces.
  constexpr std::array<std::string_view, 5> kLocal{"kind", "k3s", "rke2", "docker", "kwok"};
  const std::string first_node = scope.nodes.empty() ? "" : "metadata.name=" + scope.nodes[0];
  const auto page = client.get(
      {with_query(core_path("nodes"), {{"labelSelector", selector_syntax(scope.node_selector)},
                                       {"fieldSelector", first_node},
                                       {"limit", "20"}})});
  std::string cloud;
  page["items"].each([&](Json node) {
    const std::string_view id = node["spec"]["providerID"].text();
    const std::string_view scheme = id.substr(0, id.find(':'));
    if (!scheme.empty() && !contains(kLocal, scheme)) cloud = scheme;
  });
  return cloud;
}

// False if the pause cannot be relied on.
bool report_health(Client& client) {
  const GuardHealth health = read_guard_health(client);
  Rights rights(client, "");
  bool holds = true;
  const auto warn_of = [](auto topic, auto& text) { warn(fmt::format("{}: {}", topic, text)); };
  const auto note_problem = [&](std::string_view topic, const std::string& text) {
    warn_of(topic, text);
    if (topic == "Gate") holds = false;
  };
  StatusReport report{.fine{[](auto, auto&) {}}, .unknown{warn_of}, .problem{note_problem}};
  report_guard_health(report, health, rights);
  return holds && (health.api_server_enforces != false || health.has_leader != false);
}

}  // namespace

int run_pause(const PauseOptions& options) {
  const SelectOptions& select = options.select;
  const EvictAfter duration = flag_duration("--for", options.duration);
  if (duration == EvictAfter(0)) throw InputError("--for: a pause of no length would stop nothing");
  const auto from = flag_time("--from", options.from);
  const auto until = flag_time("--until", options.until);
  if (from && until && *until <= *from) throw InputError("--until must be after --from");
  JsonOutput json(options.output);
  Client client(load_cluster(select.cluster));
  Pause wanted{.name = options.name.empty() ? new_pause_name() : options.name,
               .reason = options.reason,
               .from = from,
               .until = until,
               .scope = {pause_selection_of(select, client)}};
  wanted.paused_by = own_user_name(client);  // Its answer also shows the API server's clock.
  if (!duration.is_never()) wanted.until = from.value_or(client.now()) + duration.seconds();
  if (const auto end = wanted.until; end && *end <= client.now())
    throw InputError("the pause would have ended at " + format_time(*end) + ", which has passed");

  // The write comes first: timers are running while the rest is read.
  const Pause pause = make_pause(client, wanted, options.dry_run);
  check_is_as_asked(pause, wanted, client.now());
  const bool waits = pause.is_scheduled(client.now());
  if (options.dry_run) {
    say("Pause {} would cover {} {}.", pause.name, pause.scope.description(),
        describe_span(pause, client.now()));
    say("This was a dry run, so nothing is paused.");
  } else {
    say("Pause {}.", describe(pause, client.now()));
    say("To {} it: kubectl reprieve resume {}", waits ? "cancel" : "end", shell_word(pause.name));
  }
  say("A DaemonSet still deletes its pod from a node with a NoExecute taint that it does not "
      "tolerate.");
  std::fflush(stdout);
  const bool by_node = !select.nodes.empty() || !select.node_selector.empty();
  if (by_node && !select.all_namespaces && select.cluster.ns.empty())
    warn("it covers only namespace " + client.config().ns +
         ". Give -A for all pods on those nodes");

  bool fine = report_health(client);
  try {
    std::vector<std::string> unmatched = unmatched_parts(client, pause.scope);
    for (const std::string& ns : pause.scope.namespaces) {
      if (ns != kUnguardedNamespace && Installation(caller_of(client), ns).is_sent(ns)) continue;
      unmatched.push_back("the guard leaves namespace " + ns + " out. Use kubectl reprieve hold" +
                          Rights(client, ns).note(Right::kPatchPods));
    }
    for (const std::string& part : unmatched) warn(part);
    fine = fine && unmatched.empty();
    if (const std::string cloud = cloud_of(client, pause.scope); !cloud.empty()) {
      say("Its nodes belong to a cloud ({}). Node repair or an autoscaler may replace one that "
          "stays down, with its pods, from five minutes on. See docs/concepts/risks.md",
          printable(cloud, 40));
    }
  } catch (const ApiError& error) {
    warn(std::string("what it covers was not checked: ") + error.what());
  }
  json.end({{"name", pause.name},
            {"covers", pause.scope.description()},
            {"by", text_or_null(pause.paused_by)},
            {"reason", text_or_null(pause.reason)},
            {"from", json_time(pause.from)},
            {"until", json_time(pause.until)},
            {"dryRun", options.dry_run},
            {"ok", fine}});
  return fine ? kExitFine : kExitFindings;
}

}  // namespace reprieve
