// The leader's order, pace and caution, on an API and a clock of the test's own.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "control/guard/guard_loop.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// Each pod is on a node of its own name, with a taint that it does not tolerate, and Kubernetes has
// tried to evict it. No watch runs, so the cache learns only of deletes. A call takes no time,
// unless its namespace hangs.
class EvictorScene : public Api, public Workers {
 public:
  static constexpr Time kStart = 1'000'000;

  EvictorScene() {
    using enum ClusterCache::Resource;
    for (const char* ns : {"shop", "hanging"})
      cache.changed(kNamespaces,
                    JsonParser().parse(fmt::format(R"({{"metadata":{{"name":"{}"}}}})", ns)));
    for (const auto resource : {kPods, kNodes, kNamespaces}) {
      cache.listed(resource);
      cache.set_current(resource, true);
    }
    policy->guard.evictions_per_second = 2;
  }

  void add(const std::string& name, Time overdue_by, std::string_view taint = "example.com/a",
           std::string_view ns = "shop") {
    // Seen without its taint first, so that the taint counts from its write.
    cache.changed(
        ClusterCache::Resource::kNodes,
        JsonParser().parse(fmt::format(R"({{"metadata":{{"name":"{0}","uid":"{0}"}}}})", name)));
    nodes[name] = fmt::format(
        R"({{"metadata":{{"name":"{0}","uid":"{0}","managedFields":[{{"time":"{2}","fieldsV1":{{"f:spec":{{"f:taints":{{}}}}}}}}]}},)"
        R"("spec":{{"taints":[{{"key":"{1}","effect":"NoExecute"}}]}}}})",
        name, taint, format_time(now() - overdue_by));
    pods[name] = fmt::format(
        R"({{"metadata":{{"namespace":"{1}","name":"{0}","uid":"{0}"}},"spec":{{"nodeName":"{0}"}},)"
        R"("status":{{"conditions":[{{"type":"{2}","status":"True","lastTransitionTime":"{3}"}}]}}}})",
        name, ns, kProofCondition, format_time(now() - overdue_by));
    cache.changed(ClusterCache::Resource::kNodes, JsonParser().parse(nodes[name]));
    cache.changed(ClusterCache::Resource::kPods, JsonParser().parse(pods[name]));
  }

  // The pods deleted meanwhile, in order.
  std::string run_for(Clock::duration time) {
    deleted_.clear();
    for (const auto end = elapsed_ + time; elapsed_ < end; elapsed_ += 125ms) {
      do {
        while (has_finished_call()) results_.extract(results_.begin()).mapped()();
        view_.step();
      } while (loop_.step(Clock::time_point() + elapsed_) || has_finished_call());
    }
    return deleted_;
  }

  Time now() const override { return kStart + elapsed_ / 1s; }
  std::stop_token stop() const override { return {}; }
  void start(std::function<void()> call, Done done) override {
    hung_ = false;
    auto result = run(call, std::move(done));
    results_.emplace(elapsed_ + (hung_ ? 30s : 0s), std::move(result));
  }

  Answer send(const Call& call) override {
    std::string path = call.path.substr(0, call.path.find('?'));
    if (path.ends_with("/status")) path.erase(path.rfind('/'));
    const std::string name = path.substr(path.rfind('/') + 1);
    if (name == failing) throw ApiError(500, "it fails");
    if (name == "pauses") return {R"({"kind":"PauseList","items":[)" + pauses + "]}"};
    if (path.find("/outages") != std::string::npos) return send_outage(name, call);
    if (!nodes.contains(name)) throw ApiError(404, "not found");
    if (path.starts_with("/api/v1/nodes/")) return {nodes[name]};
    if (call.body.find(kProofCondition) != std::string::npos) proven.insert(name);
    if (call.method != "DELETE") return {pods[name]};
    hung_ = path.find("/hanging/") != std::string::npos;
    if (hung_) throw ApiError(0, "it did not answer in time");
    const bool by_version = call.body.find("resourceVersion") != std::string::npos;
    if (always_conflicts && by_version) throw ApiError(++conflicts > 0 ? 409 : 0, "a conflict");
    deleted_ += name;
    cache.deleted(ClusterCache::Resource::kPods, JsonParser().parse(pods[name]));
    return {};
  }

  ClusterCache cache{*this};
  std::shared_ptr<Policy> policy = std::make_shared<Policy>();
  std::map<std::string, std::string> nodes;
  std::map<std::string, std::string> pods;
  std::map<std::string, std::string> outages;
  int outage_writes = 0;
  std::string pauses;
  std::string failing;  // The last part of a path.
  bool always_conflicts = false;
  int conflicts = 0;
  std::string told;
  std::set<std::string> proven;
  Troubles troubles{*this, [](auto, auto) {}};

 private:
  bool has_finished_call() const {
    return !results_.empty() && results_.begin()->first <= elapsed_;
  }

  Answer send_outage(const std::string& name, const Call& call) {
    if (call.method == "GET") {
      std::string items;
      const bool wants_ended = call.path.find("%21") != std::string::npos;
      for (const auto& [stored, object] : outages) {
        if (nlohmann::json::parse(object)["status"].contains("ended") == wants_ended)
          items += (items.empty() ? "" : ",") + object;
      }
      return {R"({"kind":"OutageList","items":[)" + items + "]}"};
    }
    ++outage_writes;
    outages[name] = call.body;
    if (call.method == "DELETE") outages.erase(name);
    return {};
  }

  Clock::duration elapsed_{};
  std::string deleted_;
  bool hung_ = false;
  std::multimap<Clock::duration, std::function<void()>> results_;
  LeaderView view_{*this, cache, *this, troubles, {.guard = true}, [this] { return policy; }};
  const Report report_ = [this](const GuardEvent& event) {
    if (event.what == "eviction blocked")
      told += fmt::format("{} {}; ", event.on_pod->pod.name, event.code);
  };
  GuardLoop loop_{view_, report_};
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

TEST_CASE("the controller has three seconds to evict a pod itself") {
  EvictorScene scene;
  scene.add("a", 0);
  CHECK_EQ(scene.run_for(3s), "");
  CHECK_EQ(scene.run_for(125ms), "a");
}

TEST_CASE("a pod that cannot be evicted holds up no other, is told of once, and is tried again") {
  EvictorScene scene;
  scene.add("a", 300);
  scene.add("b", 200);
  scene.failing = "a";
  CHECK_EQ(scene.run_for(4s), "b");
  CHECK_EQ(scene.told, "a delete-failed; ");
  scene.failing = "";
  CHECK_EQ(scene.run_for(3s), "a");
}

TEST_CASE("a namespace whose deletes hang does not slow another") {
  EvictorScene scene;
  for (int i = 0; i < 200; ++i) scene.add(fmt::format("h{}", i), 300, "example.com/a", "hanging");
  CHECK_EQ(scene.run_for(2s), "");
  for (const char* name : {"a", "b", "c", "d"}) scene.add(name, 100);
  CHECK_EQ(scene.run_for(2s), "abcd");
}

TEST_CASE("after three conflicts a pod is deleted by its uid, if it is still due") {
  EvictorScene scene;
  scene.add("a", 300);
  scene.always_conflicts = true;
  SUBCASE("it is") {
    CHECK_EQ(scene.run_for(1s), "a");
    CHECK_EQ(scene.conflicts, 3);
  }
  SUBCASE("it has been held") {
    std::string& pod = scene.pods["a"];
    pod.insert(pod.find("\"nodeName\""), R"("tolerations":[{"operator":"Exists"}],)");
    CHECK_EQ(scene.run_for(10s), "");
  }
}

TEST_CASE("the evictor does nothing on a view that may be wrong") {
  EvictorScene scene;
  CHECK_EQ(scene.run_for(250ms), "");
  scene.add("a", 300);
  const std::string tainted = scene.nodes["a"];
  SUBCASE("a watch is broken") { scene.cache.set_current(ClusterCache::Resource::kNodes, false); }
  SUBCASE("the pauses cannot be read") { scene.failing = "pauses"; }
  SUBCASE("a pause began since they were read") { scene.pauses = R"({"metadata":{"name":"p"}})"; }
  SUBCASE("the node has recovered") { scene.nodes["a"] = R"({"metadata":{"name":"a"}})"; }
  CHECK_EQ(scene.run_for(5s), "");
  CHECK_EQ(scene.told, scene.failing.empty() ? "" : "a lookup-failed; ");
  CHECK_EQ(scene.troubles.current().contains(LeaderTask::kReadPauses), !scene.failing.empty());

  scene.cache.set_current(ClusterCache::Resource::kNodes, true);
  scene.failing = scene.pauses = "";
  scene.nodes["a"] = tainted;
  CHECK_EQ(scene.run_for(31s), "a");
  CHECK(scene.troubles.current().empty());
}

TEST_CASE("every refused pod gets the proof, at a bounded rate") {
  EvictorScene scene;
  scene.pauses = R"({"metadata":{"name":"p","uid":"p"}})";
  for (int i = 0; i < 100; ++i) {
    const std::string name = std::to_string(i);
    scene.add(name, 300);
    std::string& pod = scene.pods[name];
    pod.replace(pod.find(kProofCondition), kProofCondition.size(),
                R"(DisruptionTarget","reason":"DeletionByTaintManager)");
    scene.cache.changed(ClusterCache::Resource::kPods, JsonParser().parse(pod));
  }
  CHECK_EQ(scene.run_for(1s), "");
  CHECK_LE(scene.proven.size(), 50);
  CHECK_EQ(scene.run_for(2s), "");
  CHECK_EQ(scene.proven.size(), 100);
}

TEST_CASE("records are stored at a bounded rate, and the leader evicts without them") {
  EvictorScene scene;
  scene.pauses = R"({"metadata":{"name":"p"},"spec":{"namespaces":["hanging"]}})";
  for (int i = 0; i < 200; ++i) scene.add(fmt::format("h{}", i), 300, "example.com/a", "hanging");
  scene.add("a", 300);
  SUBCASE("they can be stored") {
    CHECK_EQ(scene.run_for(4s), "a");
    CHECK_LE(scene.outage_writes, 4 * 25);
  }
  SUBCASE("they cannot, for a while") {
    scene.failing = "outages";
    CHECK_EQ(scene.run_for(4s), "a");
    CHECK(scene.troubles.current().contains(LeaderTask::kStoreOutages));
    scene.failing = "";
  }
  scene.run_for(20s);
  CHECK_EQ(scene.outages.size(), 201);
  CHECK_LE(scene.outage_writes, 202);
}

TEST_CASE("ended records are kept for 30 days, and only the newest 5,000") {
  EvictorScene scene;
  const auto add_ended = [&](const std::string& name, Time ago) {
    scene.outages[name] = fmt::format(R"({{"metadata":{{"name":"{}"}},"status":{{"ended":"{}"}}}})",
                                      name, format_time(EvictorScene::kStart - ago));
  };
  add_ended("older", 29 * Time{86400});
  SUBCASE("by age") {
    add_ended("too-old", 31 * Time{86400});
    scene.run_for(2s);
    CHECK_EQ(scene.outages.size(), 1);
    CHECK(scene.outages.contains("older"));
  }
  SUBCASE("by number") {
    for (int i = 0; i < 5000; ++i) add_ended(std::to_string(i), 10);
    scene.run_for(2s);
    CHECK_EQ(scene.outages.size(), 5000);
    CHECK_FALSE(scene.outages.contains("older"));
  }
}

}  // namespace reprieve
