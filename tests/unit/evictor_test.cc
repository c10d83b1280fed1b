// The evictor's order, pace and caution, on an API and a clock of the test's own.
#include "control/guard/evictor.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <map>

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// Each pod is on a node of its own name, with a taint that it does not tolerate. No watch runs, so
// the cache never learns of what happens afterwards.
class EvictorScene : public Api {
 public:
  static constexpr Time kStart = 1'000'000;

  EvictorScene() {
    using enum ClusterCache::Resource;
    cache.changed(kNamespaces, JsonParser().parse(R"({"metadata":{"name":"shop"}})"));
    for (const auto resource : {kPods, kNodes, kNamespaces}) {
      cache.listed(resource);
      cache.current(resource);
    }
    policy_->guard.evictions_per_second = 2;
  }

  void add(const std::string& name, Time overdue_by, std::string_view taint = "example.com/a") {
    nodes[name] = fmt::format(
        R"({{"metadata":{{"name":"{}"}},"spec":{{"taints":[{{"key":"{}","effect":"NoExecute","timeAdded":"{}"}}]}}}})",
        name, taint, format_time(kStart - overdue_by));
    const std::string pod = fmt::format(
        R"({{"metadata":{{"namespace":"shop","name":"{0}","uid":"{0}"}},"spec":{{"nodeName":"{0}"}}}})",
        name);
    cache.changed(ClusterCache::Resource::kNodes, JsonParser().parse(nodes[name]));
    cache.changed(ClusterCache::Resource::kPods, JsonParser().parse(pod));
  }

  // The pods deleted meanwhile, in order.
  std::string run_for(Clock::duration time) {
    deleted_.clear();
    for (const auto end = elapsed_ + time; elapsed_ < end; elapsed_ += 125ms) {
      evictor_.step(Clock::time_point() + elapsed_);
    }
    return deleted_;
  }

  Time now() const override { return kStart + elapsed_ / 1s; }

  Answer send(const Call& call) override {
    const std::string name = call.path.substr(call.path.rfind('/') + 1);
    if (name == failing) throw ApiError(500, "it fails");
    if (name == "pauses") return {R"({"kind":"PauseList","items":[)" + pauses + "]}"};
    if (call.method == "PATCH") return {"{}"};
    if (!nodes.contains(name)) throw ApiError(404, "not found");
    if (call.method == "GET") return {nodes[name]};
    deleted_ += name;
    cache.deleted(
        ClusterCache::Resource::kPods,
        JsonParser().parse(R"({"metadata":{"namespace":"shop","name":")" + name + "\"}}"));
    return {};
  }

  ClusterCache cache{*this};
  std::map<std::string, std::string> nodes;
  std::string pauses;
  std::string failing;  // The last part of a path.

 private:
  Clock::duration elapsed_{};
  std::string deleted_;
  std::shared_ptr<Policy> policy_ = std::make_shared<Policy>();
  std::mutex mutex_;
  Selector every_namespace_;
  EvictorHooks hooks_{.policy = [this] { return policy_; }};
  Evictor evictor_{*this, cache, mutex_, every_namespace_, hooks_};
};

}  // namespace

TEST_CASE("the oldest deadline goes first, at the rate, and a fenced pod before all") {
  EvictorScene scene;
  CHECK_EQ(scene.run_for(10s), "");
  scene.add("c", 100);
  scene.add("a", 300);
  scene.add("d", 50);
  scene.add("b", 200);
  scene.add("f", 20, kOutOfService);
  CHECK_EQ(scene.run_for(750ms), "fab");
  CHECK_EQ(scene.run_for(1s), "cd");
}

TEST_CASE("a pod that cannot be evicted holds up no other, and is tried again") {
  EvictorScene scene;
  scene.add("a", 300);
  scene.add("b", 200);
  scene.failing = "a";
  CHECK_EQ(scene.run_for(1s), "b");
  scene.failing = "";
  CHECK_EQ(scene.run_for(3s), "a");
}

TEST_CASE("the evictor does nothing on a view that may be wrong") {
  EvictorScene scene;
  CHECK_EQ(scene.run_for(250ms), "");
  scene.add("a", 300);
  const std::string tainted = scene.nodes["a"];
  SUBCASE("a watch is broken") { scene.cache.broken(ClusterCache::Resource::kNodes); }
  SUBCASE("the pauses cannot be read") { scene.failing = "pauses"; }
  SUBCASE("a pause began since they were read") { scene.pauses = R"({"spec":{}})"; }
  SUBCASE("the node has recovered") { scene.nodes["a"] = R"({"metadata":{"name":"a"}})"; }
  CHECK_EQ(scene.run_for(5s), "");

  scene.cache.current(ClusterCache::Resource::kNodes);
  scene.failing = scene.pauses = "";
  scene.nodes["a"] = tainted;
  CHECK_EQ(scene.run_for(10s), "a");
}

}  // namespace reprieve
