// What must hold for any pod under any policy. RC_PARAMS="seed=N max_success=N" searches further.
#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "policy/admission/checks.h"
#include "policy/change/retime.h"
#include "policy/model/toleration.h"
#include "tests/unit/admission_chain.h"
#include "tests/unit/api_server_rules.h"

namespace reprieve::notation {
namespace {

void holds_for_all(const std::function<void()>& property) {
  rc::detail::TestParams params = rc::detail::configuration().testParams;
  if (std::getenv("RC_PARAMS") == nullptr) {  // NOLINT(concurrency-mt-unsafe): one thread.
    params.seed = 1;
    params.maxSuccess = 1000;
  }
  auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, params);
  // The log shows the case, and the numbers that were drawn for it say nothing.
  if (result.is<rc::detail::FailureResult>())
    result.get<rc::detail::FailureResult>().counterExample.clear();
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  INFO(report.str());
  CHECK(result.is<rc::detail::SuccessResult>());
}

size_t below(size_t limit) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, limit)); }

std::string one_of(std::initializer_list<const char*> choices) {
  return std::data(choices)[below(choices.size())];
}

// Few keys and values, so that entries often meet. The API server would accept each.
std::string any_tolerations() {
  std::string text;
  for (size_t count = below(5); count > 0; --count) {
    const std::string key = one_of({"not-ready", "unreachable", "m", "a", "*", "out-of-service"});
    text += key + (key == "*" ? "" : one_of({"", "", "", "=", "=x", "=6", ">5", ">7", "<7"}));
    text += one_of({"", "@0", "@20", "@60", "@300", "@300", "@9000", "@-1", "@18446744084", ":any",
                    ":NoSchedule"});
    text += ' ';
  }
  return text;
}

std::string any_annotations() {
  const std::string hold = one_of({"", "", "", " +evict=false", " +evict=true"});
  return hold + one_of({"", "", "", " +evict-after=45", " +evict-after=5m", " +evict-after=never"});
}

AdmissionChain any_chain() {
  std::string policy = "defaults: {evictAfter: ";
  policy += one_of({"60", "300", "never", "{not-ready: 10, unreachable: never, m: 20}", "{m: 60}"});
  policy += one_of({"", "", ", max: 1h", ", min: 30", ", min: 30, max: 2m", ", min: 5m, max: 5m"});
  policy += "}\n" + one_of({"", "", "", "hold: true", "checks: {timer-running: rearm}"});
  AdmissionChain chain(policy);
  chain.plugin = below(4) < 3;
  chain.subject.controlled = below(2) == 1;
  const std::string node = one_of({"", "unreachable", "m=6 not-ready"});
  chain.cluster.node_taints = taints(node);
  RC_LOG() << policy << "\nplugin " << chain.plugin << ", controlled " << chain.subject.controlled
           << ", node " << node << '\n';
  return chain;
}

EvictionSettings any_manifest() {
  const std::string written = any_tolerations();
  const std::string text = written + any_annotations();
  RC_LOG() << "manifest: " << text << '\n';
  return settings(text);
}

// A creation, or an apply, annotation or replace of a manifest whose seconds may have changed.
AdmissionRequest any_request(AdmissionChain& chain) {
  const EvictionSettings manifest = any_manifest();
  const std::string verb = one_of({"create", "apply", "annotate", "replace"});
  if (verb == "create") return chain.request(manifest);
  const EvictionSettings old = chain.create(manifest).settings;
  EvictionSettings next = settings(any_annotations());
  next.tolerations = verb == "annotate" ? old.tolerations : manifest.tolerations;
  for (Toleration& entry : next.tolerations) {
    if (entry.effect == kNoExecute && below(4) == 3) entry.seconds = 77;
  }
  if (verb != "replace") next.state = old.state;
  RC_LOG() << verb << ": " << show(next) << '\n';
  return chain.request(next, &old);
}

AdmissionRequest after_mutation(AdmissionChain& chain, AdmissionRequest write) {
  EvictionSettings& pod = write.object.pod.settings;
  pod = mutate(chain.policy, write, chain.cluster).change.value_or(pod);
  RC_LOG() << "mutated: " << show(pod) << ' ' << pod.state.text().value_or("") << '\n';
  return write;
}

// One for each class of taints that the generated tolerations can tell apart.
Taints every_taint() {
  Taints all = taints("not-ready unreachable other");
  for (const std::string key : {"m", "a", "out-of-service"}) {
    for (const char* value : {"", "=x", "=y", "=5", "=6", "=7", "=8"}) {
      all.push_back(taints(key + value).at(0));
    }
  }
  return all;
}

}  // namespace

TEST_CASE("mutating twice equals mutating once") {
  holds_for_all([] {
    AdmissionChain chain = any_chain();
    const AdmissionRequest once = after_mutation(chain, any_request(chain));
    RC_ASSERT(after_mutation(chain, once).object.pod.settings == once.object.pod.settings);
  });
}

TEST_CASE("Reprieve's own output passes its validation") {
  holds_for_all([] {
    AdmissionChain chain = any_chain();
    AdmissionChain workload = chain;
    workload.make_template();
    workload.subject.controlled = false;
    const EvictionSettings manifest = any_manifest();
    const Outcome as_template = workload.create(manifest);
    // A controller's pod is judged as a person's, so that denials show.
    AdmissionRequest write = after_mutation(chain, chain.request(manifest));
    write.object.controlled = false;
    const AdmissionResult verdict = validate(chain.policy, write, chain.cluster);
    RC_LOG() << show(verdict.findings);
    RC_ASSERT(as_template.denied || !verdict.denies());
    // Of what is denied, repairs leave only shadowed entries, which cannot be removed.
    for (const Finding& finding : verdict.findings) {
      RC_ASSERT(!chain.subject.controlled || finding.action != Action::kDeny ||
                finding.code == Code::kShadowed);
    }
  });
}

TEST_CASE("a hold stops every timer but out-of-service's, and a release restores the tolerations") {
  holds_for_all([] {
    AdmissionChain chain = any_chain();
    chain.policy.defaults.hold = false;
    EvictionSettings manifest = any_manifest();
    manifest.evict.reset();
    const EvictionSettings before = chain.create(manifest).settings;
    const auto without_record = [](EvictionSettings pod) {
      State state = *pod.state;
      state.authored = {};
      state.last_change.reset();
      pod.state = StateAnnotation(state);
      return pod;
    };
    EvictionSettings request = before;
    request.evict = "false";
    const EvictionSettings held =
        after_mutation(chain, chain.request(request, &before)).object.pod.settings;
    Draft holding(before);
    set_persons_hold(holding, true, kNow);
    RC_ASSERT(without_record(held) == without_record(holding.settings()));
    request = held;
    request.evict.reset();
    const EvictionSettings after =
        after_mutation(chain, chain.request(request, &held)).object.pod.settings;
    Draft releasing(held);
    set_persons_hold(releasing, false, kNow);
    RC_ASSERT(without_record(after) == without_record(releasing.settings()));
    for (const Taint& taint : every_taint()) {
      const Countdown original = countdown(before.tolerations, taint);
      const Countdown paused = countdown(held.tolerations, taint);
      RC_ASSERT((taint.key == kOutOfService ? paused == original : !paused.runs()));
      RC_ASSERT(countdown(after.tolerations, taint) == original);
    }
    // Kubernetes lets no toleration go, so the guard that a timed wildcard needed stays.
    const auto without_guard = [](Tolerations list) {
      std::erase_if(list, [](const Toleration& entry) { return entry.key == kOutOfService; });
      return show(list);
    };
    RC_ASSERT(without_guard(after.tolerations) == without_guard(before.tolerations));
  });
}

TEST_CASE("the patch applies, and the patched pod obeys the API server's rules") {
  holds_for_all([] {
    AdmissionChain chain = any_chain();
    const AdmissionRequest write = any_request(chain);
    const EvictionSettings& sent = write.object.pod.settings;
    const EvictionSettings next = after_mutation(chain, write).object.pod.settings;
    RC_ASSERT(fault_in_patch(sent, next) == "");
    RC_ASSERT(are_valid(next.tolerations));
    if (write.stored) RC_ASSERT(only_adds(write.stored->settings.tolerations, next.tolerations));
  });
}

TEST_CASE("applying the same manifest again changes no time and is not denied") {
  holds_for_all([] {
    AdmissionChain chain = any_chain();
    chain.subject.controlled = false;
    EvictionSettings manifest = any_manifest();
    const Outcome created = chain.create(manifest);
    // Injection can hide a shadowed entry by giving it the winner's seconds.
    if (created.denied || !find_shadowed(manifest.tolerations).empty()) return;
    if (below(2) == 0) manifest.state = created.settings.state;
    const Outcome again = chain.update(created.settings, manifest);
    RC_LOG() << show(created.settings) << '\n'
             << show(again.settings) << '\n'
             << show(again.findings);
    RC_ASSERT(!again.denied);
    for (const Taint& taint : every_taint()) {
      RC_ASSERT(countdown(resting_tolerations(again.settings), taint) ==
                countdown(resting_tolerations(created.settings), taint));
    }
  });
}

TEST_CASE("an edit that skips the node lookup cannot contradict a timer") {
  holds_for_all([] {
    const Tolerations before = tolerations(any_tolerations());
    Tolerations after = before;
    for (const Toleration& entry : tolerations(any_tolerations())) {
      after.insert(after.begin() + static_cast<ptrdiff_t>(below(after.size() + 1)), entry);
    }
    if (!after.empty()) std::swap(after.front(), after[below(after.size())]);
    RC_LOG() << show(before) << " -> " << show(after);
    if (could_retime_timer(before, after)) return;
    for (const Taint& taint : every_taint()) {
      const Countdown running = countdown(before, taint);
      RC_ASSERT(!running.runs() || !countdown(after, taint).runs() ||
                countdown(after, taint) == running);
    }
  });
}

TEST_CASE("a shadowed toleration decides no taint") {
  holds_for_all([] {
    const Tolerations list = tolerations(any_tolerations() + any_tolerations());
    RC_LOG() << show(list);
    for (const Finding& finding : find_shadowed(list)) {
      for (const Taint& taint : every_taint()) {
        RC_ASSERT(first_match(list, taint).value_or(list.size()) !=
                  std::stoul(finding.field.at(2)));
      }
    }
  });
}

}  // namespace reprieve::notation
