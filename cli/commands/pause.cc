#include "cli/commands/pause.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "cli/commands/connect.h"
#include "cli/commands/write_command.h"
#include "cli/print/guard_report.h"
#include "cli/print/output.h"
#include "cli/print/pause_report.h"
#include "control/guard/pauses.h"
#include "kube/client/list.h"
#include "kube/objects/selector.h"
#include "policy/model/selector_syntax.h"

namespace reprieve {
namespace {

Selector selector_flag(std::string_view flag, const std::string& text) {
  try {
    return text.empty() ? Selector{} : parse_selector_syntax(text);
  } catch (const InputError& error) {
    throw InputError(error.in(flag));
  }
}

// A Pause goes by labels, so it also covers the workload's later pods.
Selector selector_of_workload(Client& client, const std::string& ns,
                              std::span<const std::string> words) {
  constexpr std::array<std::array<std::string_view, 3>, 5> kResources{
      {{"Deployment", "apps", "deployments"},
       {"StatefulSet", "apps", "statefulsets"},
       {"ReplicaSet", "apps", "replicasets"},
       {"DaemonSet", "apps", "daemonsets"},
       {"Job", "batch", "jobs"}}};
  const WorkloadName workload = WorkloadName::parse(words[0]);
  for (const auto& [kind, group, resource] : kResources) {
    if (kind != workload.kind || words.size() > 1) continue;
    const Answer answer =
        client.send({.path = fmt::format("/apis/{}/v1/namespaces/{}/{}/{}", group, url_escape(ns),
                                         resource, workload.name)});
    return read_selector(JsonParser().parse(answer.body)["spec"]["selector"]);
  }
  throw InputError(
      "a pause selects pods by namespace, label, node, or one workload that has a selector. For "
      "pods by name, use kubectl reprieve hold");
}

PauseScope scope_of(const SelectOptions& select, Client& client) {
  PauseSelection scope{.nodes = select.nodes,
                       .node_selector = selector_flag("--node-selector", select.node_selector),
                       .pod_selector = selector_flag("--selector", select.selector)};
  std::ranges::sort(scope.nodes);
  if (!select.all_namespaces)
    scope.namespaces = {select.cluster.ns.empty() ? client.config().ns : select.cluster.ns};
  if (!select.names.empty())
    scope.pod_selector = selector_of_workload(client, scope.namespaces.at(0), select.names);
  return {scope};
}

// Not by generateName: a request that is sent again must not make a second one.
std::string new_pause_name() { return fmt::format("pause-{:06x}", std::random_device()() >> 8U); }

Pause make_pause(Client& client, const Pause& wanted) {
  try {
    return create_pause(client, wanted);
  } catch (const ApiError& error) {
    if (error.status() == 409) return get_pause(client, wanted.name);
    if (error.status() != 404) throw;
    throw InputError(
        "this cluster has no Pause resource: the chart's guard.enabled is off. Use kubectl "
        "reprieve hold");
  }
}

// Running the same command again is no error, but must not pass for what it did not do.
void check_is_as_asked(const Pause& stored, const Pause& wanted, Time now) {
  if (!stored.in_force(now))
    throw InputError("Pause " + stored.name +
                     " has ended, and is kept as a record. Give another --name");
  if (stored.scope != wanted.scope) {
    throw InputError(fmt::format("Pause {} is in force for {}. Give another --name", stored.name,
                                 stored.scope.description()));
  }
  if (stored.until != wanted.until) warn("Pause " + stored.name + " was there, and keeps its end");
}

bool is_guarded(Client& client, const std::string& ns) {
  const Installation installation(caller_of(client), ns);
  const ClusterView view{.policy = std::make_shared<const Policy>(),
                         .namespace_named = always(installation.namespace_named(ns)),
                         .selector_for = always(installation.selector_for(ns)),
                         .guard = GuardState::kOn};
  return view.covers({.ns = ns});
}

// Mistyped names and labels would otherwise protect nothing, in silence.
std::vector<std::string> unmatched_parts(Client& client, const PauseScope& scope) {
  std::vector<std::string> unmatched;
  const auto is_empty = [&](const std::string& path, const Selector& selector) {
    const Answer page = client.send(
        {.path = with_query(path, {{"labelSelector", selector_syntax(selector)}, {"limit", "1"}})});
    bool empty = true;
    JsonParser parser;
    const Json list = parser.parse(page.body);
    list["items"].each([&](Json) { empty = false; });
    return empty && list["metadata"]["continue"].text().empty();
  };
  if (!scope.nodes.empty()) {
    std::set<std::string> unknown(scope.nodes.begin(), scope.nodes.end());
    list(
        client, core_path("nodes"),
        [&](Json node) { unknown.erase(node["metadata"]["name"].string()); }, {},
        [&](const UnreadableObject& node) { unknown.erase(node.name); });
    for (const std::string& name : unknown) unmatched.push_back("there is no node " + name);
  }
  if (!scope.node_selector.empty() && is_empty(core_path("nodes"), scope.node_selector))
    unmatched.push_back("no node matches " + selector_syntax(scope.node_selector));
  const std::string ns = scope.namespaces.empty() ? "" : scope.namespaces[0];
  if ((!ns.empty() || !scope.pod_selector.empty()) && ns.find('*') == std::string::npos &&
      is_empty(core_path("pods", ns), scope.pod_selector)) {
    unmatched.push_back("there are no " +
                        PauseSelection{{}, {}, scope.namespaces, scope.pod_selector}.text());
  }
  if (!ns.empty() && !is_guarded(client, ns))
    unmatched.push_back("the guard leaves namespace " + ns + " out. Use kubectl reprieve hold");
  return unmatched;
}

// The scheme of the providerID of one of the covered nodes, such as "aws". Empty if none has one
// from a cloud.
std::string cloud_of(Client& client, const PauseScope& scope) {
  // These tools set a providerID on machines that nothing replaces.
  constexpr std::array<std::string_view, 5> kLocal{"kind", "k3s", "rke2", "docker", "kwok"};
  const Answer page = client.send(
      {.path = with_query(
           core_path("nodes"),
           {{"labelSelector", selector_syntax(scope.node_selector)},
            {"fieldSelector", scope.nodes.empty() ? "" : "metadata.name=" + scope.nodes[0]},
            {"limit", "20"}})});
  std::string cloud;
  JsonParser parser;
  parser.parse(page.body)["items"].each([&](Json node) {
    const std::string_view id = node["spec"]["providerID"].text();
    const std::string_view scheme = id.substr(0, id.find(':'));
    if (!scheme.empty() && std::ranges::count(kLocal, scheme) == 0) cloud = scheme;
  });
  return cloud;
}

// False if the pause cannot be relied on.
bool report_health(const GuardHealth& health) {
  bool holds = true;
  for (const StatusLine& line : describe_guard(health)) {
    const bool is_gate = line.topic == "Gate";
    if (line.level != StatusLine::Level::kFine || (is_gate && health.api_server_enforces == false))
      warn(fmt::format("{}: {}", line.topic, line.text));
    if (is_gate && line.level == StatusLine::Level::kProblem) holds = false;
  }
  return holds && (health.api_server_enforces != false || health.has_leader != false);
}

}  // namespace

int run_pause(const PauseOptions& options) {
  const SelectOptions& select = options.select;
  const EvictAfter duration = flag_duration("--for", options.duration);
  if (duration == EvictAfter(0)) throw InputError("--for: a pause of no length would stop nothing");
  JsonOutput json(options.output);
  Client client(load_cluster(select.cluster));
  Pause wanted{.name = options.name.empty() ? new_pause_name() : options.name,
               .reason = options.reason,
               .scope = scope_of(select, client)};
  wanted.paused_by = own_user_name(client);  // Its answer also shows the API server's clock.
  if (!duration.is_never()) wanted.until = client.now() + duration.seconds();

  // The write comes first: timers are running while the rest is read.
  const Pause pause = make_pause(client, wanted);
  check_is_as_asked(pause, wanted, client.now());
  fmt::print("{}\nTo end it: kubectl reprieve resume {}\n",
             printable(fmt::format("Pause {} covers {} {}.", pause.name, pause.scope.description(),
                                   describe_end(pause, client.now()))),
             shell_word(pause.name));
  fmt::print(
      "A DaemonSet still deletes its pod from a node with a NoExecute taint that it does not "
      "tolerate.\n");
  std::fflush(stdout);
  const bool by_node = !select.nodes.empty() || !select.node_selector.empty();
  if (by_node && !select.all_namespaces && select.cluster.ns.empty())
    warn("it covers only namespace " + client.config().ns +
         ". Give -A for all pods on those nodes");

  bool fine = report_health(read_guard_health(client));
  try {
    for (const std::string& part : unmatched_parts(client, pause.scope)) {
      warn(part);
      fine = false;
    }
    if (const std::string cloud = cloud_of(client, pause.scope); !cloud.empty()) {
      fmt::print(
          "Its nodes belong to a cloud ({}). Node repair or an autoscaler may replace one that "
          "stays down, with its pods, from five minutes on. See docs/limits-of-a-pause.md\n",
          printable(cloud, 40));
    }
  } catch (const ApiError& error) {
    warn(std::string("what it covers was not checked: ") + error.what());
  }
  json.members({{"name", pause.name},
                {"covers", pause.scope.description()},
                {"by", json_text(pause.paused_by)},
                {"reason", json_text(pause.reason)},
                {"until", json_time(pause.until)},
                {"ok", fine}});
  json.end();
  return fine ? kExitFine : kExitFindings;
}

}  // namespace reprieve
