#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/first_few.h"
#include "cli/commands/connect.h"
#include "cli/commands/fence.h"
#include "cli/print/status_report.h"
#include "control/guard/manual_fence.h"
#include "kube/client/list.h"
#include "kube/objects/objects.h"

namespace reprieve {
namespace {

std::string some_nodes(std::span<const std::string> names) { return first_few(names, 10, " "); }

}  // namespace

int run_unfence(const FenceOptions& options) {
  JsonOutput json(options.output);
  std::vector<std::string> unfenced;
  Client client(load_cluster(options.cluster));
  std::map<std::string, Node> nodes;
  for (const std::string& name : options.nodes) nodes[name] = existing_node(client, name).node;
  for (const auto& [name, node] : nodes) {
    const bool removed = remove_fence(client, name);
    if (removed) unfenced.push_back(name);
    fmt::print("Node {} {} fenced.\n", name, removed ? "is no longer" : "was not");
    const Taint* fence = fence_of(node);
    if (fence != nullptr && fence->value == kFencedByGuard && node.ready == Node::Ready::kUnknown)
      warn("guard.fenceOn fences " + name + " again for as long as it has one of those taints");
  }
  json.members({{"unfenced", unfenced}});
  json.end();
  return kExitFine;
}

void report_fences(StatusReport& report, const Caller& caller, Rights& rights) {
  constexpr std::string_view kTopic = "Fences";
  std::vector<std::string> off;
  std::vector<std::string> back;
  std::vector<std::string> reporting;
  std::vector<std::string> silent;
  const auto sort_node = [&](Json object) {
    Node node = read_node(object);
    if (node.is_tainted_silent()) silent.push_back(node.name);
    if (std::ranges::count(node.taints, kOutOfService, &Taint::key) == 0) return;
    auto& names = node.ready == Node::Ready::kTrue    ? back
                  : node.ready == Node::Ready::kFalse ? reporting
                                                      : off;
    names.push_back(std::move(node.name));
  };
  if (!list_if_allowed(caller, core_path("nodes"), sort_node))
    return report.unknown(kTopic, "not checked: that needs the right to list nodes");
  if (!silent.empty()) {
    report.unknown("Silent",
                   fmt::format("closed to new pods until heard or marked. If no replica "
                               "leads, run kubectl taint node {} {}-{}",
                               some_nodes(silent), kSilentTaint, rights.note(Right::kPatchNodes)));
  }
  if (!off.empty()) report.fine(kTopic, "out of service, and not Ready: " + some_nodes(off));
  if (!reporting.empty()) {
    report.unknown(
        kTopic,
        fmt::format("out of service, with a kubelet that reports NotReady. If it is "
                    "back and waits for its network's pod, run kubectl reprieve unfence {}{}",
                    some_nodes(reporting), rights.note(Right::kPatchNodes)));
  }
  if (back.empty()) return;
  report.problem(kTopic, fmt::format("{} Ready again and still fenced, so no pod runs there. Run "
                                     "kubectl reprieve unfence {}{}",
                                     counted(back.size(), "node"), some_nodes(back),
                                     rights.note(Right::kPatchNodes)));
}

}  // namespace reprieve
