// What becomes of a write to a live pod.
#include <doctest/doctest.h>

#include "policy/change/plan.h"
#include "policy/change/retime.h"
#include "tests/unit/admission_chain.h"

namespace reprieve::notation {
namespace {

constexpr const char* kMinuteAndCustom =
    "defaults: {evictAfter: {not-ready: 60, unreachable: 60, m: 9}}";

struct Story {
  std::string name;
  std::vector<const char*> writes;  // The creation, and then each AdmissionChain::apply.
  std::string stored;
  std::string codes;  // Of the last write.
};

void check_stories(const char* policy, const std::vector<Story>& rows) {
  for (const bool plugin : {true, false}) {
    for (const Story& row : rows) {
      INFO(row.name);
      CAPTURE(plugin);
      AdmissionChain chain(policy);
      chain.plugin = plugin;
      Outcome outcome = chain.create(settings(row.writes.front()));
      for (const char* write : std::span(row.writes).subspan(1)) {
        CHECK_FALSE(outcome.denied);
        outcome = chain.apply(outcome.settings, write);
      }
      CHECK_EQ(show(outcome.settings), row.stored);
      CHECK_EQ(outcome.codes(), row.codes);
    }
  }
}

}  // namespace

TEST_CASE("applying a manifest again") {
  check_stories(
      kMinuteAndCustom,
      {
          {"changes nothing", {"a@5", "a@5"}, "a@5 not-ready@60 unreachable@60 m@9"},
          {"takes the author's edit", {"a@5", "a@6"}, "a@6 not-ready@60 unreachable@60 m@9"},
          {"takes a new time for a built-in taint",
           {"a", "a not-ready@7"},
           "a not-ready@7 unreachable@60 m@9"},
          {"ignores an edit to exactly builtinSeconds",
           {"not-ready@7", "not-ready@300"},
           "not-ready@7 unreachable@60 m@9"},
          {"puts entries back before their wildcard",
           {"*@5 +evict-after=7", "*@5 +evict-after=7"},
           "not-ready@7 unreachable@7 *@5 +evict-after=7"},
          {"also where the author has the same entry behind it",
           {"*@5 not-ready@5 +evict-after=7", "*@5 not-ready@5 +evict-after=7"},
           "not-ready@7 unreachable@7 *@5 not-ready@7 +evict-after=7"},
          {"lets a new wildcard decide", {"a", "a *@5"}, "a *@5 not-ready@5 unreachable@5 m@5"},
          {"keeps evict-after over the author's toleration",
           {"not-ready@5 +evict-after=7", "not-ready@5 +evict-after=7"},
           "not-ready@7 unreachable@7 m@9 +evict-after=7"},
          {"also where that has no operator",
           {"not-ready=@5 +evict-after=7", "not-ready=@5 +evict-after=7"},
           "not-ready=@7 unreachable@7 m@9 +evict-after=7"},
          {"also where the annotation came later",
           {"not-ready@5", "not-ready@5 +evict-after=7", "not-ready@5 +evict-after=7"},
           "not-ready@7 unreachable@7 m@9 +evict-after=7"},
          {"also where it came back, and the author's time is the rule's",
           {"not-ready@60 +evict-after=7", "=", "not-ready@60 +evict-after=7",
            "not-ready@60 +evict-after=7"},
           "not-ready@7 unreachable@7 m@9 +evict-after=7"},
          {"also where a dead entry has another time",
           {"not-ready=@5 not-ready@6 +evict-after=7", "= +evict-after=8",
            "not-ready=@5 not-ready@6 +evict-after=7", "not-ready=@5 not-ready@6 +evict-after=7"},
           "not-ready=@7 not-ready@7 unreachable@7 m@9 +evict-after=7"},
          {"gives the author's toleration once the annotation is gone",
           {"not-ready@5 +evict-after=7", "not-ready@5"},
           "not-ready@5 unreachable@60 m@9"},
          {"keeps a hold",
           {"a@5 +evict=false", "a@5 +evict=false"},
           "a not-ready unreachable m +evict=false"},
      });
}

TEST_CASE("annotations on a live pod") {
  check_stories(
      kMinuteAndCustom,
      {
          {"evict-after acts when it changes",
           {"+evict-after=1h", "= +evict-after=2h"},
           "not-ready@7200 unreachable@7200 m@9 +evict-after=2h"},
          {"and only then",
           {"+evict-after=1h", "not-ready@5 unreachable@3600 +evict-after=1h"},
           "not-ready@5 unreachable@3600 m@9 +evict-after=1h"},
          {"removing it returns the pod to its rule",
           {"not-ready@5 +evict-after=1h", "="},
           "not-ready@60 unreachable@60 m@9"},
          {"and leaves the author's time for a custom taint",
           {"m@5 +evict-after=1h", "="},
           "m@5 not-ready@60 unreachable@60"},
          {"a hold takes the seconds off",
           {"a@5", "= +evict=false"},
           "a not-ready unreachable m +evict=false"},
          {"true gives them back",
           {"a@5", "= +evict=false", "= +evict=true"},
           "a@5 not-ready@60 unreachable@60 m@9 +evict=true"},
          {"so does removing it", {"a@5 +evict=false", "="}, "a@5 not-ready@60 unreachable@60 m@9"},
          {"a hold is enforced",
           {"a@5 +evict=false", "a@6 +evict=false"},
           "a not-ready unreachable m +evict=false"},
          {"an edit under a hold is what a release restores",
           {"a@5 +evict=false", "a@6 +evict=false", "="},
           "a@6 not-ready@60 unreachable@60 m@9"},
          {"so is evict-after",
           {"+evict=false", "= +evict=false +evict-after=7", "= +evict-after=7"},
           "not-ready@7 unreachable@7 m@9 +evict-after=7"},
          {"an unreadable value does not end a hold",
           {"+evict=false", "= +evict=no"},
           "not-ready unreachable m +evict=no",
           "deny bad-annotation"},
          {"damage to the state is refused",
           {"", "= +state=x"},
           "not-ready@60 unreachable@60 m@9",
           "deny bad-annotation"},
      });
}

TEST_CASE("kubectl replace keeps the state, the hold and evict-after") {
  AdmissionChain chain(kMinuteAndCustom);
  const EvictionSettings held =
      chain.apply(chain.create(settings("a@5")).settings, "= +evict=false +evict-after=1h")
          .settings;
  const Outcome replaced = chain.update(held, settings("a@5"));
  CHECK_EQ(show(replaced.settings), show(held));
  CHECK_EQ(replaced.settings.state.text().value_or(""), held.state.text().value_or("none"));
  CHECK_EQ(replaced.codes(), "");
}

TEST_CASE("a server-side apply that drops its last annotation, and so the state, means it") {
  AdmissionChain chain(kMinuteAndCustom);
  const EvictionSettings held = chain.create(settings("+evict=false +evict-after=7")).settings;
  AdmissionRequest write = chain.request({}, &held);
  write.applied.evict = true;
  CHECK_EQ(show(mutate(chain.policy, write, chain.cluster).change.value_or(held)),
           "not-ready@7 unreachable@7 m@9 +evict-after=7");
}

TEST_CASE("an update does not apply the policy again") {
  const EvictionSettings stored = AdmissionChain(kMinuteAndCustom).create(settings("a@5")).settings;
  AdmissionChain changed("hold: true\ndefaults: {evictAfter: 2h, min: 1h}");
  const Outcome outcome = changed.apply(stored, "a@6");
  CHECK_EQ(show(outcome.settings), "a@6 not-ready@60 unreachable@60 m@9");
  CHECK_EQ(outcome.codes(), "");
}

TEST_CASE("builtinSeconds is taken when the same request rewrites the state") {
  AdmissionChain chain("defaults: {evictAfter: 60}");
  const Outcome outcome =
      chain.apply(chain.create({}).settings,
                  R"(not-ready@300 unreachable@300 +state={"v":1,"set":{"not-ready":300}})");
  CHECK_EQ(show(outcome.settings), "not-ready@300 unreachable@300");
}

TEST_CASE("the policy's hold on a live pod") {
  check_stories("hold: true\ndefaults: {evictAfter: 60}",
                {
                    {"survives an apply", {"a@5", "a@5"}, "a not-ready unreachable"},
                    {"outlasts a person's", {"+evict=false", "="}, "not-ready unreachable"},
                    {"is above evict-after",
                     {"", "= +evict-after=5"},
                     "not-ready unreachable +evict-after=5"},
                });
}

TEST_CASE("a pod that is already wrong can still be written") {
  const EvictionSettings wrong =
      settings("not-ready@-1 not-ready@5 unreachable b@1 +evict=no +state=x");
  AdmissionChain chain("defaults: {min: 30, max: 1h}");
  CHECK_EQ(chain.update(wrong, wrong).codes(), "");
  CHECK_EQ(chain.apply(wrong, "c not-ready@-1 not-ready@5 unreachable b@2 +evict=no").codes(), "");
  CHECK_EQ(chain.apply(wrong, "not-ready@-1 not-ready@5 unreachable b@-2 +evict=no").codes(),
           "deny negative");
}

TEST_CASE("timer-running: rearm") {
  AdmissionChain chain("defaults: {evictAfter: 1h, max: 24h}\nchecks: {timer-running: rearm}");
  const EvictionSettings running = chain.create({}).settings;
  chain.cluster.node_taints = {{.key = std::string(kUnreachable), .added = kNow - 600}};
  chain.cluster.node_written = kNow - 600;
  chain.status.scheduled = kNow - 900;
  const auto retime_of = [](const Outcome& outcome) {
    return outcome.settings.state->retime.value_or(Retime{});
  };

  SUBCASE("an edit becomes a cancel and an intent, counted from the taint") {
    for (const char* edit : {"not-ready@3600 unreachable@7200", "= +evict-after=2h"}) {
      const Outcome outcome = chain.apply(running, edit);
      CHECK_EQ(show(outcome.settings.tolerations), "not-ready unreachable");
      CHECK(retime_of(outcome) == Retime{Retime::Phase::kRequested, kNow, kNow + 6600});
      CHECK_EQ(resting_tolerations(outcome.settings).at(1).seconds.value_or(0), 7200);
      CHECK_EQ(show(outcome.findings),
               "[timer-running] spec.tolerations: Kubernetes ignores edits to a running timer, so "
               "it was cancelled, and the reconciler will set the new deadline: "
               "2027-01-15T09:50:00Z");
    }
  }
  SUBCASE("or from the pod's binding, if that is later") {
    chain.status.scheduled = kNow - 5;
    CHECK_EQ(retime_of(chain.apply(running, "= +evict-after=2h")).deadline, kNow + 7195);
  }
  SUBCASE("under a max, not where the outage may have begun too long ago") {
    chain.status.scheduled = kNow - 86400;
    CHECK_EQ(chain.apply(running, "= +evict-after=2h").codes(),
             "timer-running, deny out-of-bounds");
  }
  SUBCASE("a deadline that has passed is said plainly") {
    CHECK(show(chain.apply(running, "= +evict-after=1m").findings)
              .ends_with("it has passed, so eviction is now"));
  }
  SUBCASE("a second edit aims the move anew") {
    const EvictionSettings retiming = chain.apply(running, "= +evict-after=2h").settings;
    CHECK_EQ(retime_of(chain.apply(retiming, "= +evict-after=3h")).deadline, kNow + 10200);
  }
  SUBCASE("a hold ends the move") {
    const EvictionSettings retiming = chain.apply(running, "= +evict-after=2h").settings;
    chain.cluster.has_verb = true;
    const Outcome held = chain.apply(retiming, "= +evict=false +evict-after=2h");
    CHECK_FALSE(held.settings.state->retime.has_value());
    CHECK_EQ(show(held.settings.tolerations), "not-ready unreachable");
  }
  SUBCASE("the bounds still hold") { CHECK(chain.apply(running, "= +evict-after=2d").denied); }
  SUBCASE("with no timer, an edit is only an edit") {
    chain.cluster.node_taints = Taints{};
    const Outcome outcome = chain.apply(running, "= +evict-after=2h");
    CHECK_EQ(show(outcome.settings.tolerations), "not-ready@7200 unreachable@7200");
    CHECK_EQ(outcome.codes(), "");
  }
}

TEST_CASE("the steps of a move pass admission as they come") {
  AdmissionChain chain("defaults: {evictAfter: 1h}");
  Pod pod{.settings = chain.create({}).settings};
  const Taints outage{{.key = std::string(kUnreachable), .added = kNow - 600}};
  chain.cluster.node_taints = outage;
  const Node node{.taints = outage};
  const auto step = [&](const EvictionSettings& next) {
    const Outcome outcome = chain.update(pod.settings, next);
    CHECK_EQ(outcome.codes(), "");
    CHECK(outcome.settings == next);
    pod.settings = next;
    return show(next);
  };
  CHECK_EQ(step(cancel_timer(Draft(pod.settings), kNow + 300, kNow)), "not-ready unreachable");
  CHECK_EQ(step(probe_timer(Draft(pod.settings), kNow + 300, {kNow, &node})),
           "not-ready@315360000 unreachable@315360000");
  CHECK_EQ(step(cancel_timer(Draft(pod.settings), kNow + 300, kNow)), "not-ready unreachable");
  CHECK_EQ(step(arm_timer(Draft(pod.settings), kNow + 300, {kNow, &node})),
           "not-ready@300 unreachable@300");
  CHECK_EQ(step(restore_times(Draft(pod.settings), kNow)), "not-ready@3600 unreachable@3600");
}

TEST_CASE("an edit in the middle of a move aims it anew, with or without rearm") {
  AdmissionChain chain;
  chain.cluster.node_taints = {{.key = "a", .added = kNow}};
  chain.cluster.node_written = kNow;
  const EvictionSettings retiming =
      cancel_timer(Draft(chain.create(settings("a@8")).settings), kNow + 8, kNow);
  const Outcome outcome = chain.apply(retiming, "a@86400 not-ready unreachable");
  CHECK(outcome.settings.state->retime == Retime{Retime::Phase::kRequested, kNow, kNow + 86400});
  CHECK_EQ(outcome.codes(), "timer-running");
}

TEST_CASE("a new time that comes with the record of the last step keeps that step's deadline") {
  AdmissionChain chain;
  chain.cluster.node_taints = {{.key = "a", .added = kNow - 20}};
  chain.cluster.node_written = kNow - 20;
  const auto cancelled = [&](const char* text) {
    return cancel_timer(Draft(chain.create(settings(text)).settings), kNow + 40, kNow);
  };
  const Outcome outcome = chain.update(cancelled("a@60"), cancelled("a@40"));
  CHECK_EQ(outcome.settings.state->retime.value().deadline, kNow + 40);
}

TEST_CASE("a second apply does not undo set") {
  AdmissionChain chain;
  const char* manifest = "a@8 unreachable@8";
  LivePod pod{chain.subject.pod};
  pod.settings = chain.create(settings(manifest)).settings;
  const Node node{.taints = taints("a")};
  const Plan plan = plan_set(pod, {EvictAfter(86400)}, {kNow, &node});
  const EvictionSettings given = restore_times(Draft(plan.next), kNow);
  CHECK_EQ(show(chain.apply(given, manifest + std::string(" +evict-after=24h")).settings),
           "a@86400 unreachable@86400 not-ready@86400 +evict-after=24h");
}

TEST_CASE("Reprieve's entries are not shadowed by another writer's order") {
  AdmissionChain chain("defaults: {evictAfter: 90}");
  SUBCASE("a syncer puts its own first on a held pod") {
    const EvictionSettings held = chain.create(settings("unreachable@60 +evict=false")).settings;
    const Outcome outcome = chain.apply(held, "unreachable@60 unreachable not-ready +evict=false");
    CHECK_EQ(show(outcome.settings), "unreachable unreachable not-ready +evict=false");
    CHECK_EQ(outcome.codes(), "");
  }
  SUBCASE("a syncer changes a time by writing it before the stored entries") {
    EvictionSettings stored = chain.create(settings("a@60")).settings;
    for (const char* first : {"a@120", "a@30", "a@60"}) {
      EvictionSettings next = stored;
      const Toleration entry = settings(first).tolerations[0];
      std::erase(next.tolerations, entry);
      next.tolerations.insert(next.tolerations.begin(), entry);
      const Outcome outcome = chain.update(stored, next);
      CHECK_EQ(outcome.codes(), "");
      CHECK(outcome.settings.tolerations[0] == entry);
      stored = outcome.settings;
    }
    EvictionSettings appended = stored;
    appended.tolerations.push_back(settings("a@5").tolerations[0]);
    CHECK_EQ(chain.update(stored, appended).codes(), "deny shadowed");
  }
  SUBCASE("a later webhook sorts them") {
    EvictionSettings sorted = chain.create(settings("*@60 +evict-after=90")).settings;
    std::ranges::sort(sorted.tolerations);
    CHECK_EQ(show(validate(chain.policy, chain.request(sorted), chain.cluster).findings), "");
  }
}

TEST_CASE("an edit that finds no timer running is dated, and the state's unknown fields stay") {
  AdmissionChain chain;
  const Outcome outcome =
      chain.apply(chain.create(settings(R"(a@5 +state={"v":1,"later":[1]})")).settings, "a@6");
  CHECK_EQ(outcome.settings.state->released, kNow);
  CHECK_EQ(outcome.settings.state->unknown, R"(,"later":[1])");
}

TEST_CASE("an edit that a running timer ignores is recorded, since managedFields may not show it") {
  AdmissionChain chain("checks: {timer-running: warn}");
  const Node node{.taints = {{.key = std::string(kUnreachable), .added = kNow - 60}}};
  LivePod pod{chain.subject.pod, "uid", "1", {.scheduled = kNow - 90}};
  pod.settings = chain.create({}).settings;
  chain.cluster.node_taints = node.taints;
  pod.settings = chain.apply(pod.settings, "= +evict-after=10").settings;
  CHECK_EQ(deadline_of(pod, {kNow, &node}).value().latest, kUnknownTime);
}

TEST_CASE("a probe may be ended by giving the times back only once its node is fenced") {
  const Node node{.taints = taints("a")};
  const EvictionSettings resting = settings("a@300");
  const EvictionSettings probing = probe_timer(Draft(resting), kNow + 9, {kNow, &node});
  CHECK_FALSE(gives_times_back(probing, resting, false));
  CHECK(gives_times_back(probing, resting, true));
  Draft held(resting);
  set_persons_hold(held, true, kNow);
  CHECK(gives_times_back(held.settings(), resting, false));
  CHECK_FALSE(gives_times_back(held.settings(), settings("a@301"), false));
}

TEST_CASE("a pod whose annotations are full is not held") {
  AdmissionChain chain("hold: true");
  chain.subject.pod.facts.other_annotation_bytes = 256 * 1024;
  const Outcome outcome = chain.create({});
  CHECK_EQ(show(outcome.settings), "not-ready@300 unreachable@300");
  CHECK_EQ(outcome.codes(), "no-room");
}

TEST_CASE("too many tolerations get a verdict") {
  AdmissionChain chain;
  chain.plugin = false;
  chain.subject.pod.facts.too_many_tolerations = true;
  CHECK_EQ(chain.create({}).codes(), "deny too-large");
  CHECK_EQ(chain.update({}, {}).codes(), "");
  chain.subject.controlled = true;
  CHECK_EQ(chain.create({}).codes(), "too-large");
}

}  // namespace reprieve::notation
