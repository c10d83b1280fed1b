// Lists and watches, on an API that a function plays.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <map>
#include <random>
#include <thread>

#include "kube/client/list.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;
using Said = std::vector<std::string>;

struct PlayedApi : Api {
  std::function<void(const Call&)> play;
  int newest_version = 1000;
  Answer send(const Call& call) override {
    if (call.path.ends_with("?limit=1") && !call.receive)
      return {fmt::format(R"({{"metadata":{{"resourceVersion":"{}"}}}})", newest_version)};
    play(call);
    return {};
  }
  Time now() const override { return 0; }
};

std::string parameter_of(const Call& call, const std::string& name) {
  const size_t at = call.path.find(name + '=');
  if (at == std::string::npos) return "";
  const std::string rest = call.path.substr(at + name.size() + 1);
  return rest.substr(0, rest.find('&'));
}

std::string object_text(const std::string& name, int version, const std::string& extra = "0") {
  return R"({"metadata":{"managedFields":[)" + extra + R"(],"namespace":"ns","name":")" + name +
         R"(","resourceVersion":")" + std::to_string(version) + R"("}})";
}

std::string event_text(const std::string& type, const std::string& object) {
  return R"({"type":")" + type + R"(","object":)" + object + "}\n";
}

std::string page_text(const std::string& items, int version, const std::string& token = "") {
  return R"({"items":[)" + items + R"(],"kind":"List","metadata":{"resourceVersion":")" +
         std::to_string(version) + R"(","continue":")" + token + R"("}})";
}

// Writes down all that it is told. It cannot read an object called `odd`.
Follower recorder(Said& said) {
  const auto note = [&said](const std::string& what) {
    return [&said, what](Json object) {
      const Json name = object["metadata"]["name"];
      if (name.text() == "odd") name.fail("is odd");
      said.push_back(what + name.string());
    };
  };
  return {
      .listing = [&said] { said.emplace_back("listing"); },
      .changed = note("+"),
      .deleted = note("-"),
      .broken = [&said](const ApiError&, bool) { said.emplace_back("broken"); },
      .unreadable = [&said](const UnreadableObject& it) { said.push_back(it.ns + '?' + it.name); },
      .fresh = [&said](bool fresh) { said.emplace_back(fresh ? "fresh" : "stale"); }};
}

// Follows until each request has been answered by its step.
void follow_steps(const Follower& follower, std::vector<std::function<void(const Call&)>> steps,
                  int newest_version = 1000) {
  std::stop_source source;
  PlayedApi api;
  api.newest_version = newest_version;
  size_t next = 0;
  api.play = [&](const Call& call) {
    if (next == steps.size()) throw ApiError(0, "stopped");
    if (next + 1 == steps.size()) source.request_stop();
    steps.at(next++)(call);
  };
  follow(api, "/things", follower, source.get_token());
}

}  // namespace

TEST_CASE("a list is split into the same items wherever its pieces are cut") {
  const Said items{R"({"a":"}]\"{[","items":[{}]})", R"({"b":"\\","c":[[],{}]})", "{}"};
  const std::string head = R"({"other":[{"x":"items"}], "items" : [)";
  const std::string tail = R"(],"kind":"PodList","metadata":{"resourceVersion":"7"}})";
  const std::string text = head + items[0] + " ,\n" + items[1] + ',' + items[2] + tail;
  for (size_t size = 1; size <= text.size(); ++size) {
    Said taken;
    PlayedApi api;
    api.play = [&](const Call& call) {
      for (size_t at = 0; at < text.size(); at += size) call.receive(text.substr(at, size));
    };
    REQUIRE(list(api, {"/things"}, [&](Json item) { taken.push_back(item.dump()); }) == "7");
    REQUIRE(taken == items);
  }
}

TEST_CASE("an object that cannot be parsed or read is named, and the rest are delivered") {
  const std::string too_deep = std::string(50'000, '[') + std::string(50'000, ']');
  for (const std::string& fault : {too_deep, std::string("1e999")}) {
    Said said;
    const std::string bad = object_text("bad", 2, fault);
    const std::string odd = object_text("odd", 3);
    const std::string page =
        page_text(fmt::format(R"({},{},{{"a":-}},{})", bad, odd, object_text("a", 1)), 1);
    follow_steps(recorder(said),
                 {[&](const Call& call) { call.receive(page); },
                  [&](const Call& call) {
                    call.receive(event_text("MODIFIED", odd) + event_text("ADDED", bad) +
                                 event_text("ADDED", object_text("b", 4)) +
                                 event_text("DELETED", bad));
                  },
                  [](const Call& call) { CHECK(parameter_of(call, "resourceVersion") == "2"); }});
    CHECK(said == Said{"listing", "ns?bad", "ns?odd", "?", "+a", "ns?odd", "ns?bad", "+b", "-bad"});

    PlayedApi api;
    api.play = [&](const Call& call) { call.receive(page); };
    CHECK_THROWS_WITH_AS(list(api, {"/things"}, [](Json) {}),
                         doctest::Contains("ns/bad cannot be read: "), InputError);
  }
}

TEST_CASE("a watch that broke off lists again if etcd has been restored to an earlier version") {
  const auto page = [](const Call& call) { call.receive(page_text(object_text("a", 50), 50)); };
  const auto cut = [](const Call&) { throw ApiError(0, "the connection was reset"); };
  for (const auto& [newest, lists_anyway, lists] :
       {std::tuple{50, false, false}, {49, false, true}, {60, true, true}}) {
    Said said;
    Follower follower = recorder(said);
    follower.lists_after_break = lists_anyway;
    bool listed = false;
    const auto next = [&](const Call& call) { listed = parameter_of(call, "watch").empty(); };
    follow_steps(follower, {page, cut, next}, newest);
    CHECK_EQ(listed, lists);
  }
}

TEST_CASE("a view is fresh only from the end of a watch's backlog until the watch is cut") {
  Said said;
  const auto backlog = [](const Call& call) {
    call.accepted();
    call.receive(event_text("ADDED", object_text("b", 2)));
  };
  const auto page = [](const Call& call) { call.receive(page_text(object_text("a", 1), 1)); };
  const std::string expired = event_text("ERROR", R"({"code":410})");
  follow_steps(recorder(said), {page, backlog,
                                [&](const Call& call) {
                                  backlog(call);
                                  call.quiet();
                                },
                                [&](const Call& call) {
                                  call.receive(event_text("BOOKMARK", object_text("", 3)));
                                  call.receive(expired);
                                },
                                page});
  CHECK(said == Said{"listing", "+a", "+b", "+b", "fresh", "stale", "fresh", "stale", "broken",
                     "listing", "+a"});
}

TEST_CASE("a watch that ends on time leaves the view fresh, and a silent one does not") {
  Said said;
  Follower follower = recorder(said);
  follower.watch_time = 1s;
  follow_steps(follower, {[](const Call& call) { call.receive(page_text("", 1)); },
                          [](const Call&) { std::this_thread::sleep_for(1s); },
                          [&](const Call& call) {
                            CHECK(said.back() == "fresh");
                            CHECK(parameter_of(call, "timeoutSeconds") == "1");
                            CHECK(call.timeout == 6s);
                            throw ApiError(0, "it did not answer in time");
                          },
                          [](const Call&) {}});
  CHECK(said == Said{"listing", "fresh", "stale", "broken"});
}

TEST_CASE("a list that outlasts the server's history of changes converges under churn") {
  constexpr int kPages = 12;
  constexpr int kHistory = 60;  // Each page takes 10 changes.
  std::mt19937 random(7);
  std::map<std::string, int> stored;
  for (int i = 0; i < kPages; ++i) stored["o" + std::to_string(i)] = 0;
  const auto snapshot = stored;
  Said history;
  std::stop_source source;
  PlayedApi api;
  api.play = [&](const Call& call) {
    if (const std::string from = parameter_of(call, "resourceVersion"); !from.empty()) {
      const int now = static_cast<int>(history.size());
      if (now - std::stoi(from) > kHistory) throw ApiError(410, "too old");
      for (int i = std::stoi(from); i < now; ++i) call.receive(history[i]);
      call.receive(event_text("BOOKMARK", object_text("", now)));
      return;
    }
    for (int i = 0; i < 10; ++i) {
      const std::string name = "o" + std::to_string(random() % (size_t{8} * kPages));
      const int version = static_cast<int>(history.size()) + 1;
      const bool deleted = random() % 2 == 0 && stored.erase(name) > 0;
      if (!deleted) stored[name] = version;
      history.push_back(event_text(deleted ? "DELETED" : "MODIFIED", object_text(name, version)));
    }
    std::this_thread::sleep_for(130ms);
    const int page = std::stoi('0' + parameter_of(call, "continue"));
    call.receive(page_text(object_text(std::next(snapshot.begin(), page)->first, 0), 0,
                           page + 1 < kPages ? std::to_string(page + 1) : ""));
  };
  std::map<std::string, int> known;
  const auto name_of = [](Json object) { return object["metadata"]["name"].string(); };
  follow(api, "/things",
         {.changed =
              [&](Json object) {
                known[name_of(object)] = std::stoi(object["metadata"]["resourceVersion"].string());
              },
          .deleted = [&](Json object) { known.erase(name_of(object)); },
          .broken =
              [&](const ApiError& error, bool) {
                FAIL_CHECK(std::string(error.what()));
                source.request_stop();
              },
          .fresh = [&](bool) { source.request_stop(); },
          .watch_time = 1s},
         source.get_token());
  CHECK(history.size() > kHistory);
  CHECK(known == stored);
}

}  // namespace reprieve
