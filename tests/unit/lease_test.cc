// Elections on a Lease in memory, with short times.
#include "kube/client/lease.h"

#include <doctest/doctest.h>

#include <atomic>
#include <mutex>
#include <nlohmann/json.hpp>
#include <thread>

namespace reprieve {
namespace {

using namespace std::chrono_literals;

struct StoredLease {
  std::mutex mutex;
  nlohmann::json spec = nlohmann::json::object();
  int version = 1;
  int uid = 1;
  std::atomic<int> leaders = 0;
  std::atomic<bool> overlapped = false;
};

// One replica, with its own way to the API server.
class Contender : public Api {
 public:
  // `before` sees each request first, and may throw or wait.
  Contender(StoredLease& lease, LeaseTimes times, std::function<void(const Call&)> before = {})
      : lease_(lease),
        before_(std::move(before)),
        thread_([this, times](const std::stop_token& stop) {
          run_while_leader(
              *this, {"ns", "lease"},
              {[this](const std::stop_token& term) { lead(term); }, [](std::string_view) {}}, stop,
              times);
        }) {}

  Answer send(const Call& call) override {
    if (before_) before_(call);
    const std::lock_guard lock(lease_.mutex);
    ++requests;
    if (call.method == "PATCH") {
      const auto patch = nlohmann::json::parse(call.body);
      if (patch["metadata"]["resourceVersion"] != std::to_string(lease_.version)) {
        throw ApiError(409, "conflict");
      }
      lease_.spec.merge_patch(patch["spec"]);
      ++lease_.version;
    }
    const nlohmann::json metadata{{"resourceVersion", std::to_string(lease_.version)},
                                  {"uid", std::to_string(lease_.uid)}};
    return {nlohmann::json{{"metadata", metadata}, {"spec", lease_.spec}}.dump()};
  }
  Time now() const override { return 0; }

  std::atomic<int> terms = 0;
  std::atomic<int> requests = 0;
  std::atomic<bool> throws = false;

 private:
  void lead(const std::stop_token& term) {
    if (++lease_.leaders > 1) lease_.overlapped = true;
    ++terms;
    while (!throws && sleep_for(2ms, term)) {
    }
    --lease_.leaders;
    if (throws.exchange(false)) throw std::logic_error("a fault in the leader's work");
  }

  StoredLease& lease_;
  std::function<void(const Call&)> before_;
  std::jthread thread_;
};

bool reaches(const std::atomic<int>& count, int wanted) {
  for (const auto end = Clock::now() + 20s; count < wanted && Clock::now() < end;) {
    std::this_thread::sleep_for(2ms);
  }
  return count >= wanted;
}

}  // namespace

TEST_CASE("a Lease that is answered almost 5 s late is won, and can be renewed within a term") {
  constexpr Clock::duration kLate = 4900ms;
  StoredLease lease;
  const Contender slow(lease, {.retry = 5ms}, [&](const Call& call) {
    if (call.timeout < kLate) throw ApiError(0, "it did not answer in time");
  });
  CHECK(reaches(slow.terms, 1));
  REQUIRE(reaches(slow.requests, 10));
  const std::lock_guard lock(lease.mutex);
  CHECK(lease.version == slow.requests);  // After the first read, a renewal is one request.
  CHECK(2 * kLate < LeaseTimes().term);
}

TEST_CASE("a 409 does not end a term") {
  StoredLease lease;
  const Contender leader(lease, {.retry = 5ms});
  REQUIRE(reaches(leader.terms, 1));
  {
    const std::lock_guard lock(lease.mutex);
    ++lease.version;
  }
  REQUIRE(reaches(leader.requests, leader.requests + 10));
  CHECK(leader.terms == 1);
  CHECK(lease.leaders == 1);
}

TEST_CASE("an exception in the leader's work ends its term, and it may lead again") {
  StoredLease lease;
  Contender leader(lease, {.retry = 5ms});
  REQUIRE(reaches(leader.terms, 1));
  leader.throws = true;
  CHECK(reaches(leader.terms, 2));
  CHECK_FALSE(lease.overlapped);
}

TEST_CASE("a term ends before the next begins") {
  const LeaseTimes times{.duration = 1s, .term = 200ms, .retry = 10ms};
  StoredLease lease;
  std::atomic<bool> cut_off = false;
  // Past the request's own time limit, as in a credential plugin.
  const Contender first(lease, times, [&](const Call& call) {
    if (cut_off && call.stop.stop_possible()) sleep_for(1h, call.stop);
  });
  REQUIRE(reaches(first.terms, 1));
  const Contender second(lease, times);
  REQUIRE(reaches(second.requests, 2));
  cut_off = true;
  SUBCASE("when the leader is stuck in a request") {}
  SUBCASE("when the Lease is deleted too") {
    const std::lock_guard lock(lease.mutex);
    lease.spec.clear();
    ++lease.version;
    ++lease.uid;
  }
  CHECK(reaches(second.terms, 1));
  CHECK_FALSE(lease.overlapped);
}

TEST_CASE("a leader that stops hands over at once") {
  const LeaseTimes times{.duration = 1h, .retry = 5ms};
  StoredLease lease;
  std::optional<Contender> first(std::in_place, lease, times);
  REQUIRE(reaches(first->terms, 1));
  const Contender second(lease, times);
  REQUIRE(reaches(second.requests, 2));
  first.reset();
  CHECK(reaches(second.terms, 1));
  CHECK_FALSE(lease.overlapped);
}

}  // namespace reprieve
