// Each check, with its exact message.
#include <doctest/doctest.h>

#include "tests/unit/admission_chain.h"

namespace reprieve::notation {

TEST_CASE("the checks on a bare pod") {
  struct Row {
    std::string name;
    const char* written;
    std::string messages;
  };
  const std::vector<Row> rows{
      {"shadowed", "a@20 a@8",
       "deny [shadowed] spec.tolerations[1]: 8s never applies: Kubernetes uses the first match, "
       "which is tolerations[0] with 20s. Edit that one, or put the more specific one first"},
      {"negative", "a@-1",
       "deny [negative] spec.tolerations[0]: tolerationSeconds -1 evicts the pod at once. For "
       "forever, leave the field out"},
      {"overflow to never", "a@9223372037",
       "deny [overflow] spec.tolerations[0]: tolerationSeconds 9223372037 overflows in Kubernetes "
       "above 9223372036, and happens to mean never. For forever, leave the field out"},
      {"overflow to a short time", "a@18446744084",
       "deny [overflow] spec.tolerations[0]: tolerationSeconds 18446744084 overflows in Kubernetes "
       "above 9223372036, and happens to mean 10s. For forever, leave the field out"},
      {"the ends of the range are fine", "a@0 b@9223372036", ""},
      {"bad-annotation: evict", "+evict=no",
       R"(deny [bad-annotation] metadata.annotations[reprieve/evict]: "no" is not a Boolean, so )"
       R"(it has no effect. Write "false" to hold the pod)"},
      {"bad-annotation: evict-after", "+evict-after=soon",
       R"(deny [bad-annotation] metadata.annotations[reprieve/evict-after]: "soon" is not a )"
       "duration: use seconds (90), 1h30m, 2d or never"},
      {"bad-annotation: state", R"(+state={"v":2})",
       "deny [bad-annotation] metadata.annotations[reprieve/state]: its version is not 1. Reprieve "
       "writes this annotation; leave it out or as it was"},
      {"a control character stays text", "+evict=\x1b[2J",
       R"(deny [bad-annotation] metadata.annotations[reprieve/evict]: "\x1b[2J" is not a Boolean, )"
       R"(so it has no effect. Write "false" to hold the pod)"},
      {"never-matches", "unreachable=x@5",
       R"([never-matches] spec.tolerations[0]: the unreachable taint has no value, so Equal "x" )"
       "never matches it and the policy's time applies. Use operator: Exists"},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    CHECK_EQ(show(AdmissionChain().create(settings(row.written)).findings), row.messages);
  }
}

TEST_CASE("what is shadowed") {
  struct Row {
    std::string name;
    const char* written;
    bool shadowed;
  };
  const std::vector<Row> rows{
      {"forever after a time", "a@12 a", true},
      {"a time after forever", "a a@12", true},
      {"a specific one after a wildcard", "*@300 a@5", true},
      {"a specific one before a wildcard", "a@5 *@300", false},
      {"equal duplicates", "a@5 a@5", false},
      {"after an entry with no effect", "a:any a@5", true},
      {"after NoSchedule", "a:NoSchedule a@5", false},
      {"NoSchedule after a wildcard", "*@5 a:NoSchedule", false},
      {"a value after Exists", "a@5 a=x@6", true},
      {"Exists after a value", "a=x@6 a@5", false},
      {"Exists after a built-in taint's empty value", "not-ready=@6 not-ready@5", true},
      {"another value", "a=x@5 a=y@6", false},
      {"a value inside Gt", "a>5@1 a=6@2", true},
      {"a value outside Gt", "a>5@1 a=5@2", false},
      {"a narrower Gt", "a>5@1 a>7@2", true},
      {"a wider Gt", "a>7@1 a>5@2", false},
      {"a narrower Lt", "a<7@1 a<5@2", true},
      {"a Gt that two ranges cover", "a<9@1 a>7@1 a>5@2", true},
      {"a Gt that a range and a value cover", "a>6@1 a=6@1 a>5@2", true},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    CHECK_EQ(AdmissionChain().create(settings(row.written)).codes(),
             row.shadowed ? "deny shadowed" : "");
  }
}

TEST_CASE("the checks on a template") {
  AdmissionChain chain("defaults: {evictAfter: 60}");
  chain.make_template();
  const auto messages = [&](const char* written) {
    const Outcome outcome = chain.create(settings(written));
    CHECK(outcome.settings == settings(written));
    return show(outcome.findings);
  };
  SUBCASE("looks-builtin") {
    CHECK_EQ(messages("not-ready@300"),
             "[looks-builtin] spec.template.spec.tolerations[0]: this is exactly what Kubernetes "
             "adds by itself, so the policy replaces it with 1m. To keep it, add the annotation "
             "reprieve/evict-after: 5m");
    CHECK_EQ(messages("not-ready@300 +evict-after=5m"), "");
    CHECK_EQ(messages("not-ready@301"), "");
  }
  SUBCASE("reschedule-loop") {
    chain.subject.pod.node = "edge-7";
    CHECK_EQ(messages(""),
             "[reschedule-loop] spec.template.spec.nodeName: an evicted pod's replacement goes "
             R"(straight back to node "edge-7", to be evicted again. Use a nodeSelector or node )"
             "affinity instead");
    CHECK_EQ(messages("*:any"), "");
    CHECK_EQ(messages("+evict=false"), "");
    CHECK_EQ(messages("+evict-after=never"), "");
  }
  SUBCASE("reschedule-loop, by a toleration of the NoSchedule twin") {
    CHECK_EQ(messages("a *:NoSchedule"),
             "[reschedule-loop] spec.template.spec.tolerations[1]: this also tolerates "
             "unreachable:NoSchedule, so an evicted pod's replacement can land on the same dead "
             "node. Name the taints that it is meant for");
    for (const char* loops :
         {"not-ready:NoSchedule", "unreachable@30 *:any", "*:any +evict-after=1m"})
      CHECK_EQ(chain.create(settings(loops)).codes(), "reschedule-loop");
    for (const char* stays :
         {"*:any", "a:NoSchedule", "*:NoSchedule +evict=false", "*:NoSchedule *"})
      CHECK_EQ(messages(stays), "");
  }
  SUBCASE("one that a controller creates is only warned of") {
    chain.subject.controlled = true;
    CHECK_EQ(chain.create(settings("a@-1")).codes(), "negative");
  }
}

TEST_CASE("descheduler-annotation") {
  AdmissionChain chain;
  chain.subject.pod.descheduler_evict = "true";
  CHECK_EQ(chain.create({}).codes(), "");
  CHECK_EQ(show(chain.create(settings("+evict=false")).findings),
           "[descheduler-annotation] metadata.annotations[descheduler.alpha.kubernetes.io/evict]: "
           "any value lets the descheduler evict this held pod. Use "
           "descheduler.alpha.kubernetes.io/prefer-no-eviction instead");
  chain.subject.pod.descheduler_evict = "false";
  CHECK_EQ(chain.create({}).codes(), "descheduler-annotation");
}

TEST_CASE("reschedule-loop on a node") {
  const auto messages = [](const char* before, const char* after) {
    const Node old{.taints = taints(before)};
    const Policy strict = parse_policy(policy_text("checks: {reschedule-loop: deny}"));
    return show(validate_node(strict, &old, {.taints = taints(after)}).findings);
  };
  CHECK_EQ(messages("", "a"),
           R"([reschedule-loop] spec.taints: pods that tolerate "a" for a time can be scheduled )"
           "back here after each eviction. Add the same taint with effect NoSchedule");
  CHECK_EQ(messages("", "a a:NoSchedule"), "");
  CHECK_EQ(messages("", "unreachable"), "");
  CHECK_EQ(messages("a", "a b:NoSchedule"), "");
}

TEST_CASE("timer-running") {
  AdmissionChain chain("defaults: {evictAfter: 1h}");
  const EvictionSettings running = chain.create(settings("a@5")).settings;
  chain.cluster.node_taints = {{.key = std::string(kUnreachable), .added = kNow}};

  SUBCASE("the message gives the command that works") {
    CHECK_EQ(show(chain.apply(running, "a@5 not-ready@3600 unreachable@86400").findings),
             "deny [timer-running] spec.tolerations[2]: node edge-7 has been unreachable since "
             "2027-01-15T08:00:00Z, and Kubernetes keeps the running 1h timer whatever this field "
             "says. To retime it, with the right to get nodes: kubectl reprieve set -n shop web-0 "
             "--evict-after 24h");
  }
  SUBCASE("a long warning keeps the command") {
    chain.policy.defaults.mode = Mode::kWarn;
    chain.subject.pod.name = "web-6d4cf56db6-x7k2p";
    CHECK_EQ(show(chain.apply(running, "= +evict-after=0").findings),
             "[timer-running] metadata.annotations[reprieve/evict-after]: the running timer "
             "ignores this. With the right to get nodes, run: kubectl reprieve set -n shop "
             "web-6d4cf56db6-x7k2p --evict-after 0s");
  }
  SUBCASE("a failed lookup admits") {
    chain.cluster.node_taints.reset();
    CHECK_EQ(show(chain.apply(running, "= +evict-after=2h").findings),
             "[lookup-failed] could not read the pod's node, so timer-running was not checked. A "
             "running timer ignores this edit");
  }
  SUBCASE("the node is read only when the times change, once by each hook that needs it") {
    struct Row {
      std::string name;
      const char* edit;
      int lookups;
      std::string codes;
    };
    const std::vector<Row> rows{
        {"a second apply", "a@5", 0, ""},
        {"a new toleration", "a@5 b@1", 1, ""},
        {"a hold", "= +evict=false", 0, ""},
        {"forever", "a@5 not-ready@3600 unreachable", 2, ""},
        {"a taint that the node lacks", "a@6", 2, ""},
        {"a shorter time", "= +evict-after=1m", 2, "deny timer-running"},
        {"an entry put in front", "unreachable=@9 a@5 not-ready@3600 unreachable@3600", 2,
         "deny timer-running"},
    };
    for (const Row& row : rows) {
      INFO(row.name);
      chain.cluster.node_lookups = 0;
      CHECK_EQ(chain.apply(running, row.edit).codes(), row.codes);
      CHECK_EQ(chain.cluster.node_lookups, row.lookups);
    }
  }
}

TEST_CASE("the policy says what a check does") {
  const EvictionSettings wrong = settings("a@-1 not-ready=x");
  CHECK_EQ(AdmissionChain().create(wrong).codes(), "deny negative, never-matches");
  CHECK_EQ(AdmissionChain("mode: warn").create(wrong).codes(), "negative, never-matches");
  CHECK_EQ(AdmissionChain("checks: {negative: ignore, never-matches: deny}").create(wrong).codes(),
           "deny never-matches");
}

TEST_CASE("a pod with 10,000 faults gets eleven findings") {
  EvictionSettings pod;
  for (int i = 0; i < 10'000; ++i) pod.tolerations.push_back(Toleration::exists("a", i));
  const Findings findings = AdmissionChain().create(pod).findings;
  REQUIRE_EQ(findings.size(), 11U);
  CHECK_EQ(findings.back().message(), "[shadowed] and 9989 more");
}

TEST_CASE("a warning is one line of at most 256 bytes, cut between characters") {
  std::string text = "one\ntwo ";
  for (int i = 0; i < 300; ++i) text += "é";
  const std::string message = Finding{Code::kShadowed, {}, text}.message();
  CHECK(message.starts_with(R"([shadowed] one\x0atwo é)"));
  CHECK(message.ends_with("é..."));
  CHECK_LE(message.size(), 256U);
}

}  // namespace reprieve::notation
