// Which lookups may be answered on a shared thread, and which failures are reported.
#include "server/lookups.h"

#include <doctest/doctest.h>

#include <atomic>

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// Lists the namespace "old", and knows any other when asked for it by name.
class TwoNamespaces : public Api {
 public:
  explicit TwoNamespaces(bool watch_works) : watch_works_(watch_works) {}

  Answer send(const Call& call) override {
    if (call.accepted) {
      if (!watch_works_) throw ApiError(503, "no watch");
      call.accepted();
      sleep_for(1h, call.stop);
      return {};
    }
    if (call.path.starts_with("/api/v1/namespaces?")) {
      return {R"({"kind":"NamespaceList","metadata":{"resourceVersion":"1"},
                  "items":[{"metadata":{"name":"old"}}]})"};
    }
    ++asked;
    return {R"({"metadata":{"name":"new"},"status":{"allowed":true}})"};
  }
  Time now() const override { return 1234; }

  std::atomic<int> asked = 0;

 private:
  bool watch_works_;
};

struct LookupRig {
  explicit LookupRig(Api* api) : shared(api, metrics) {}

  RequestLookups for_request() { return {shared, policy, user, Clock::now() + 60s}; }
  bool counted_failure(const std::string& lookup) const {
    return metrics.scrape().find("{lookup=\"" + lookup + "\"} 1") != std::string::npos;
  }

  Metrics metrics;
  Lookups shared;
  Policy policy;
  Requester user{"alice"};
};

TEST_CASE("from start-up, the clock and the namespaces are known without waiting") {
  TwoNamespaces api(true);
  LookupRig rig(&api);
  CHECK(rig.for_request().now() == 1234);
  RequestLookups lookups = rig.for_request();
  CHECK(lookups.namespace_named("old"));
  CHECK(api.asked == 0);
}

TEST_CASE("what is not in memory is asked for once") {
  TwoNamespaces api(true);
  LookupRig rig(&api);
  std::function<bool(RequestLookups&)> look;
  SUBCASE("a new namespace") {
    look = [](RequestLookups& lookups) { return lookups.namespace_named("new") != nullptr; };
  }
  SUBCASE("a node") {
    look = [](RequestLookups& lookups) { return lookups.node("new").has_value(); };
  }
  SUBCASE("access") {
    look = [](RequestLookups& lookups) { return lookups.may_pass_bounds("old").has_value(); };
  }
  RequestLookups lookups = rig.for_request();
  CHECK(look(lookups));
  CHECK(api.asked == 1);
  for (const char* lookup : {"namespace", "node", "access"})
    CHECK_FALSE(rig.counted_failure(lookup));
}

TEST_CASE("with the watch broken, a namespace is read afresh only if labels choose rules") {
  TwoNamespaces api(false);
  LookupRig rig(&api);
  CHECK(rig.for_request().namespace_named("old"));
  rig.policy = parse_policy(
      "{apiVersion: reprieve/v1, kind: Policy, rules: "
      "[{name: a, match: {namespaceSelector: {matchLabels: {a: b}}}, evictAfter: 1h}]}");
  CHECK(api.asked == 0);
  CHECK(rig.for_request().namespace_named("old"));
  CHECK(api.asked == 1);
}

TEST_CASE("with no cluster nothing waits, and an unknown namespace is no failure") {
  LookupRig rig(nullptr);
  RequestLookups lookups = rig.for_request();
  CHECK_FALSE(lookups.namespace_named("old"));
  CHECK_FALSE(lookups.node("edge"));
  CHECK_FALSE(rig.counted_failure("namespace"));
  CHECK(rig.counted_failure("node"));
}

}  // namespace
}  // namespace reprieve
