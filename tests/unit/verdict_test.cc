// What the gate and the evictor decide for one pod whose node has no record. Times are seconds
// after the taint.
#include "policy/guard/verdict.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "tests/unit/watched_pod.h"

namespace reprieve::notation {
namespace {

constexpr Time kOutageBegan = 100'000;

// `with` has any of: paused, expired, resumed, elsewhere (pauses); ready, unbound, unread (the
// node); audit, exempt, terminating, too-large, untried (the pod); away (the controller manager).
struct GuardRow {
  std::string name;
  const char* pod;
  const char* taints;
  Time now;
  std::string_view with;
  std::string gate;
  std::string evictor;

  bool has(std::string_view word) const { return with.find(word) != std::string_view::npos; }
};

struct GuardScene {
  explicit GuardScene(const GuardRow& row)
      : policy(
            parse_policy(policy_text(row.has("audit") ? "mode: audit" : "exemptNamespaces: [x]"))) {
    pod.ns = row.has("exempt") ? "x" : "shop";
    pod.node = row.has("unbound") ? "" : "edge";
    pod.settings = settings(row.pod);
    for (Toleration& entry : pod.settings.tolerations) {
      if (entry.key == "fence") entry.key = kOutOfService;
    }
    pod.facts.terminating = row.has("terminating");
    pod.facts.too_many_tolerations = row.has("too-large");
    pod.status.scheduled = 1;
    if (!row.has("untried")) pod.status.eviction_tried = kOutageBegan + row.now;
    node = {.name = "edge", .labels = {{"zone", "a"}}, .taints = taints(row.taints)};
    for (Taint& taint : node.taints) {
      if (taint.key == "fence") taint.key = kOutOfService;
      if (taint.added)
        node.taints_written = std::max(node.taints_written, *taint.added += kOutageBegan);
    }
    if (row.has("ready")) node.ready = Node::Ready::kTrue;
    if (row.has("paused")) pauses.push_back({.name = "p"});
    if (row.has("expired")) pauses.push_back({.name = "p", .until = kOutageBegan + row.now});
    if (row.has("resumed")) pauses.push_back({.name = "p", .ended = kOutageBegan});
    if (row.has("elsewhere"))
      pauses.push_back({.name = "p", .scope = {{.node_selector = {{"zone", {}, {"b"}}}}}});
  }

  Verdict judged(const GuardRow& row, Time now) const {
    const bool absent = row.has("unbound") || row.has("unread");
    ClusterView view =
        view_with(policy, absent ? nullptr : std::make_shared<const Node>(node), pauses, now);
    view.unread.nodes = row.has("unread");
    view.manager.away = row.has("away");
    return verdict(pod, view);
  }

  Policy policy;
  LivePod pod;
  Node node;
  Pauses pauses;
};

std::string show_kind(const Verdict& found) {
  constexpr std::array kKinds{"unknown", "stays", "stays", "paused", "", "goes"};
  const std::string_view kind = found.kind == Verdict::Kind::kBlocked
                                    ? name_of(found.obstacle)
                                    : kKinds.at(static_cast<size_t>(found.kind));
  return std::string(kind) + (found.next_look ? " for now" : "");
}

}  // namespace

TEST_CASE("the gate and the evictor") {
  const std::vector<GuardRow> rows{
      {"overdue", "a@60", "a@0", 100, "", "allow", "goes"},
      {"not yet due", "a@60", "a@0", 30, "", "not-due", "stays for now"},
      {"an untolerated taint", "", "a@0", 30, "", "allow", "goes"},
      {"a recovered node", "a@60", "", 100, "", "not-due", "stays"},
      {"NoSchedule evicts nothing", "", "a:NoSchedule@0", 100, "", "not-due", "stays"},
      {"held", "a", "a@0", 100, "", "not-due", "stays"},
      {"a successor that is not bound yet", "a@60", "", 100, "unbound", "not-due", "stays"},
      {"an undated taint is the controller's to time", "a@60", "a", 100, "untried", "allow",
       "stays for now"},
      {"Kubernetes has a moment to try", "a@60", "a@0", 70, "untried", "allow", "stays for now"},
      {"Kubernetes has not tried", "a@60", "a@0", 71, "untried", "allow", "not-tried"},
      {"a fence needs no try", "a@600", "a@0 fence@50", 100, "untried", "allow", "goes"},
      {"already going", "a@60", "a@0", 100, "terminating paused", "allow", "stays"},

      {"paused", "a@60", "a@0", 100, "paused", "paused", "paused"},
      {"paused, and untolerated", "", "a@0", 100, "paused", "paused", "paused"},
      {"paused, and not yet due", "a@60", "a@0", 30, "paused", "paused", "stays for now"},
      {"a pause ends at its time", "a@60", "a@0", 100, "expired", "allow", "goes"},
      {"a resumed pause is only a record", "a@60", "a@0", 100, "resumed", "allow", "goes"},
      {"a pause of other nodes", "a@60", "a@0", 100, "elsewhere", "allow", "goes"},
      {"no pause delays a fence", "a@600", "a@0 fence@50", 100, "paused away", "allow", "goes"},
      {"a fence that is tolerated", "a@60 *", "a@0 fence@50", 100, "paused", "paused", "paused"},
      {"a fence that is tolerated for a time", "a@60 fence@300", "a@0 fence@50", 100, "paused",
       "paused", "paused for now"},
      {"a fence that may not be due yet", "a@60 *@300", "a@0 fence@50", 100, "paused", "paused",
       "paused for now"},

      {"audit: only a pause counts", "a@60", "", 100, "audit", "allow", "stays"},
      {"audit, paused", "a@60", "a@0", 100, "audit paused", "paused", "paused"},
      {"audit, overdue", "a@60", "a@0", 100, "audit", "allow", "goes"},
      {"audit, not tried", "a@60", "a@0", 100, "audit untried", "allow", "not-tried"},
      {"exempt: only a pause counts", "a@60", "a@0", 30, "exempt", "allow", "stays for now"},
      {"exempt, paused", "a@60", "a@0", 100, "exempt paused", "paused", "paused"},
      {"tolerations that were not read are not none", "", "a@0", 100, "too-large", "allow",
       "unreadable"},

      {"Ready, with its taint still on", "unreachable@60", "unreachable@0", 100, "ready", "not-due",
       "stays"},
      {"Ready, and tainted by hand", "a@60", "a@0", 100, "ready", "allow", "goes"},
      {"Ready: the first timer still stands", "unreachable@600 a@10", "unreachable@0 a@50", 100,
       "ready", "allow", "stays for now"},
      {"the manager is away", "unreachable@60", "unreachable@0", 100, "away", "allow",
       "manager-away"},
      {"away, and tainted by hand", "a@60", "a@0", 100, "away", "allow", "goes"},
      {"away, with both", "unreachable@60 a@600", "unreachable@0 a@50", 100, "away", "allow",
       "manager-away for now"},

      {"the node is unread", "a@60", "", 100, "unread", "lookup-failed", "unknown"},
      {"unread, exempt", "a@60", "", 100, "unread exempt", "allow", "unknown"},
      {"unread, exempt, perhaps covered", "a@60", "", 100, "unread exempt elsewhere",
       "lookup-failed", "unknown"},
  };
  for (const GuardRow& row : rows) {
    CAPTURE(row.name);
    const Verdict found = GuardScene(row).judged(row, kOutageBegan + row.now);
    CHECK_EQ(std::string(found.refusal ? name_of(found.refusal->why) : "allow"), row.gate);
    CHECK_EQ(show_kind(found), row.evictor);
  }
}

TEST_CASE("a pause that excepts failed nodes frees a pod only at its time for the failure") {
  WatchedPod watched("not-ready@300");
  watched.pauses = {{.name = "p", .scope = {{}, {{.node_taints = {std::string(kNotReady)}}}}}};
  watched.set_ready(0, Node::Ready::kTrue);
  watched.taint(0, "a");
  watched.tried(0);
  watched.set_ready(100, Node::Ready::kFalse);
  CHECK_EQ(verdict(watched.pod, watched.view(101)).kind, Verdict::Kind::kPaused);
  watched.taint(102, "a not-ready");
  CHECK_EQ(verdict(watched.pod, watched.view(402)).kind, Verdict::Kind::kPaused);
  CHECK_EQ(verdict(watched.pod, watched.view(403)).kind, Verdict::Kind::kGoes);
}

TEST_CASE("with no record the gate opens before the interval's earliest") {
  const GuardRow row{"", "a@60", "a@0", 0, "", "", ""};
  const GuardScene scene(row);
  CHECK_EQ(scene.judged(row, kOutageBegan + 57).refusal.value_or(Refusal{}).message(),
           "[not-due] it tolerates a until " + format_time(kOutageBegan + 60));
  CHECK_FALSE(scene.judged(row, kOutageBegan + 58).refusal);
}

}  // namespace reprieve::notation
