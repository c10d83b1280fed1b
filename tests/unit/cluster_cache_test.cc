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

// A cache, and what one listener has heard from it.
struct HeardCache : ClusterCache::Listener {
  HeardCache() { cache.add_listener(*this); }

  void pod_deleted(ClusterCache::Id id) override {
    heard += "deleted " + cache.pods().key(id) + "; ";
  }
  void pod_affected(ClusterCache::Id id) override {
    heard += "affected " + cache.pods().key(id) + "; ";
  }

  std::string put(Resource resource, const std::string& object) {
    heard.clear();
    cache.changed(resource, JsonParser().parse(object));
    return heard;
  }
  std::string put_pod(std::string_view ns, std::string_view name, std::string_view node) {
    return put(
        Resource::kPods,
        fmt::format(R"({{"metadata":{{"namespace":"{}","name":"{}"}},"spec":{{"nodeName":"{}"}}}})",
                    ns, name, node));
  }

  StoppedClock api;
  ClusterCache cache{api};
  std::string heard;
};

TEST_CASE_FIXTURE(HeardCache, "a node or a namespace affects its own pods alone") {
  put_pod("a", "p", "");
  put_pod("b", "q", "m");
  CHECK(put_pod("a", "p", "n").empty());
  CHECK(cache.pods_on("").empty());
  CHECK(put(Resource::kNodes, R"({"metadata":{"name":"n"}})") == "affected a/p; ");
  CHECK(put(Resource::kNodes, R"({"metadata":{"name":"n"}})").empty());
  CHECK(put(Resource::kNodes, R"({"metadata":{"name":"n"},"spec":{"taints":[{"key":"k"}]}})") ==
        "affected a/p; ");
  CHECK(put(Resource::kNamespaces, R"({"metadata":{"name":"b"}})") == "affected b/q; ");
}

TEST_CASE_FIXTURE(HeardCache, "a new list drops what it does not bring") {
  for (const auto* name : {"p", "q", "r"}) put_pod("a", name, "n");
  put(Resource::kNodes, R"({"metadata":{"name":"n"}})");
  cache.listing(Resource::kPods);
  put_pod("a", "q", "n");
  heard.clear();
  cache.listed(Resource::kPods);
  CHECK(std::exchange(heard, "") == "deleted a/p; deleted a/r; ");
  CHECK(cache.pods_in("a").size() == 1);
  cache.listing(Resource::kNodes);
  cache.listed(Resource::kNodes);
  CHECK(heard == "affected a/q; ");
  CHECK(!cache.node("n"));
}

TEST_CASE_FIXTURE(HeardCache,
                  "what was seen of a pod lasts until a list may have missed something") {
  put_pod("a", "p", "n");
  put(Resource::kNodes, R"({"metadata":{"name":"n"}})");
  const auto is_seen = [&] {
    return cache.situation(cache.pods().get(0), nullptr).seen.has_value();
  };
  cache.listed(Resource::kPods);
  CHECK(!is_seen());
  cache.listed(Resource::kNodes);
  CHECK(is_seen());
  cache.listing(Resource::kNodes);
  CHECK(!is_seen());
}

TEST_CASE("the cache may be stale unless all three watches run") {
  StoppedClock api;
  ClusterCache cache{api};
  for (const Resource each : {Resource::kPods, Resource::kNodes, Resource::kNamespaces}) {
    CHECK(!cache.complete());
    cache.listed(each);
    CHECK(cache.may_be_stale());
    cache.current(each);
  }
  CHECK(!cache.may_be_stale());
  cache.broken(Resource::kNodes);
  CHECK(cache.may_be_stale());
  CHECK(cache.complete());
  cache.current(Resource::kNodes);
  cache.listing(Resource::kPods);
  CHECK(cache.may_be_stale());
  CHECK(!cache.complete());
}

}  // namespace
}  // namespace reprieve
