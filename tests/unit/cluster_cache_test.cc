#include "control/cache/cluster_cache.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <utility>

namespace reprieve {
namespace {

using Resource = ClusterCache::Resource;

struct StoppedClock : Api {
  Answer send(const Call& /*call*/) override { throw ApiError(500, "the cache sends nothing"); }
  Time now() const override { return 1000; }
};

struct EmptyCache {
  StoppedClock api;
  ClusterCache objects{api};
};

// A cache, and what one listener has heard from it.
struct HeardCache : EmptyCache, ClusterCache::Listener {
  HeardCache() : Listener(objects) {}

  void pod_deleted(ClusterCache::Id id) override {
    heard += "deleted " + objects.pods().key(id) + "; ";
  }
  void pod_affected(ClusterCache::Id id) override {
    heard += "affected " + objects.pods().key(id) + "; ";
  }

  std::string put(Resource resource, const std::string& object) {
    heard.clear();
    objects.changed(resource, JsonParser().parse(object));
    return heard;
  }
  std::string put_pod(std::string_view ns, std::string_view name, std::string_view node) {
    return put(
        Resource::kPods,
        fmt::format(R"({{"metadata":{{"namespace":"{}","name":"{}"}},"spec":{{"nodeName":"{}"}}}})",
                    ns, name, node));
  }

  std::string heard;
};

TEST_CASE_FIXTURE(HeardCache, "a node or a namespace affects its own pods alone") {
  put_pod("a", "p", "");
  put_pod("b", "q", "m");
  CHECK(put_pod("a", "p", "n").empty());
  CHECK(objects.pods_on("").empty());
  CHECK(put(Resource::kNodes, R"({"metadata":{"name":"n"}})") == "affected a/p; ");
  CHECK(put(Resource::kNodes, R"({"metadata":{"name":"n"}})").empty());
  CHECK(put(Resource::kNodes, R"({"metadata":{"name":"n"},"spec":{"taints":[{"key":"k"}]}})") ==
        "affected a/p; ");
  CHECK(put(Resource::kNamespaces, R"({"metadata":{"name":"b"}})") == "affected b/q; ");
}

TEST_CASE_FIXTURE(HeardCache, "a new list drops what it does not bring") {
  for (const auto* name : {"p", "q", "r"}) put_pod("a", name, "n");
  put(Resource::kNodes, R"({"metadata":{"name":"n"}})");
  objects.listing(Resource::kPods);
  put_pod("a", "q", "n");
  heard.clear();
  objects.listed(Resource::kPods);
  CHECK(std::exchange(heard, "") == "deleted a/p; deleted a/r; ");
  CHECK(objects.pods_in("a").size() == 1);
  objects.listing(Resource::kNodes);
  objects.listed(Resource::kNodes);
  CHECK(heard == "affected a/q; ");
  CHECK(!objects.node("n"));
}

TEST_CASE_FIXTURE(HeardCache, "a taint's arrival is seen unless it came in a list") {
  const auto tainted = [](std::string_view date) {
    return fmt::format(
        R"({{"metadata":{{"name":"n"}},"spec":{{"taints":[{{"key":"k","effect":"NoExecute","timeAdded":"{}"}}]}}}})",
        date);
  };
  const auto is_seen = [&] { return objects.outages().find("n")->periods.back().seen; };
  put_pod("a", "p", "n");
  put(Resource::kNodes, R"({"metadata":{"name":"n"}})");
  objects.listed(Resource::kNodes);
  put(Resource::kNodes, tainted("1970-01-01T00:00:01Z"));
  CHECK(is_seen());
  objects.listing(Resource::kNodes);
  put(Resource::kNodes, tainted("1970-01-01T00:00:01Z"));
  CHECK(is_seen());
  put(Resource::kNodes, tainted("1970-01-01T00:00:02Z"));
  CHECK(!is_seen());
}

TEST_CASE("the cache may be stale unless all three watches run") {
  StoppedClock api;
  ClusterCache cache{api};
  for (const Resource each : {Resource::kPods, Resource::kNodes, Resource::kNamespaces}) {
    CHECK(!cache.complete());
    cache.listed(each);
    CHECK(cache.may_be_stale());
    cache.set_current(each, true);
  }
  CHECK(!cache.may_be_stale());
  cache.set_current(Resource::kNodes, false);
  CHECK(cache.may_be_stale());
  CHECK(cache.complete());
  cache.set_current(Resource::kNodes, true);
  cache.listing(Resource::kPods);
  CHECK(cache.may_be_stale());
  CHECK(!cache.complete());
}

}  // namespace
}  // namespace reprieve
