// The model of Kubernetes.
#include <doctest/doctest.h>

#include "policy/admission/admission.h"
#include "policy/model/toleration.h"
#include "tests/unit/notation.h"

namespace reprieve::notation {

TEST_CASE("the timer that the controller would start") {
  constexpr int64_t kNever = -1;
  struct Row {
    std::string name;
    const char* tolerations;
    const char* taints;
    int64_t seconds;
  };
  const std::vector<Row> rows{
      {"a toleration ends after its seconds", "a@12", "a", 12},
      {"the first match wins when it is larger", "a@20 a@8", "a", 20},
      {"the first match wins when it is smaller", "a@8 a@20", "a", 8},
      {"an appended forever is dead", "a@12 a", "a", 12},
      {"a prepended forever decides", "a a@12", "a", kNever},
      {"across taints the smallest wins", "a@20 b@8", "a b", 8},
      {"a taint that is not tolerated evicts at once", "a@20", "a b", 0},
      {"forever for one taint of two", "a b@24", "a b", 24},
      {"-1 is at once", "a@-1", "a", 0},
      {"the last value that does not overflow", "a@9223372036", "a", 9223372036},
      {"9999999999 overflows to never", "a@9999999999", "a", kNever},
      {"the largest int64 is never", "a@9223372036854775807", "a", kNever},
      {"an overflow can wrap round to a short time", "a@18446744084", "a", 10},
      {"the smallest is chosen before it overflows", "a@18446744084 b@20", "a b", 20},
      {"a NoSchedule taint evicts nothing", "", "a:NoSchedule", kNever},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    const EvictAfter after = countdown(tolerations(row.tolerations), taints(row.taints)).after;
    CHECK_EQ(after.is_never() ? kNever : after.seconds(), row.seconds);
  }
}

TEST_CASE("a toleration matches a taint") {
  struct Row {
    std::string name;
    const char* toleration;
    const char* taint;
    bool matches;
  };
  const std::vector<Row> rows{
      {"Exists takes any value", "a", "a=x", true},
      {"but not another key", "a", "b", false},
      {"a wildcard takes any key", "*", "b=x", true},
      {"no effect is every effect", "a:any", "a", true},
      {"NoSchedule is not NoExecute", "a:NoSchedule", "a", false},
      {"Equal needs the value", "a=x", "a=y", false},
      {"Equal x misses a built-in taint", "not-ready=x", "not-ready", false},
      {"Equal with no value matches it", "not-ready=", "not-ready", true},
      {"Gt takes a greater value", "a>5", "a=6", true},
      {"Gt is strict", "a>5", "a=5", false},
      {"Lt takes a smaller value", "a<5", "a=-6", true},
      {"Lt is strict", "a<5", "a=5", false},
      {"a leading zero is not canonical", "a>5", "a=06", false},
      {"nor is a plus sign", "a>+5", "a=6", false},
      {"nor is a number beyond int64", "a>5", "a=9223372036854775808", false},
      {"Gt never matches a built-in taint", "not-ready>-1", "not-ready", false},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    CHECK_EQ(tolerations(row.toleration).at(0).tolerates(taints(row.taint).at(0)), row.matches);
  }
}

TEST_CASE("the built-in plugin") {
  struct Row {
    std::string name;
    const char* written;
    std::string arrives;
  };
  const std::vector<Row> rows{
      {"adds not-ready, then unreachable", "", "not-ready@300 unreachable@300"},
      {"appends", "a unreachable@5", "a unreachable@5 not-ready@300"},
      {"takes Equal x for a toleration", "not-ready=x", "not-ready=x unreachable@300"},
      {"takes Gt for a toleration", "not-ready>1", "not-ready>1 unreachable@300"},
      {"adds nothing to a wildcard", "*:any", "*:any"},
      {"looks at the effect", "*:NoSchedule", "*:NoSchedule not-ready@300 unreachable@300"},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    Tolerations list = tolerations(row.written);
    run_builtin_plugin(list, Policy());
    CHECK_EQ(show(list), row.arrives);
  }
}

}  // namespace reprieve::notation
