// Makes calls of the API away from a loop, such as the leader's, so that a slow one delays no
// other.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "base/io.h"
#include "kube/client/api.h"

namespace reprieve {

class Workers {
 public:
  // `failure` is null if the call threw nothing. An InputError comes as an ApiError of status 0.
  using Done = std::function<void(const ApiError* failure)>;

  virtual ~Workers() = default;
  // Runs `call` soon, on any thread, so it must own all that it uses. `done` runs later in the
  // loop, unless the term ends first. The caller limits how many calls are under way.
  virtual void start(std::function<void()> call, Done done) = 0;
  // Runs `task` soon in the loop, in order with each `done`. Any thread may call.
  virtual void post(const std::function<void()>& task) { task(); }
  // Breaks off the calls that are under way, and waits for them. Start no more.
  virtual void end() {}
  // The loop's clock.
  virtual Clock::time_point instant() const { return Clock::now(); }
  // Stopped when the term ends.
  virtual std::stop_token stop() const = 0;

  // A worker calls `call(api, terms)`, and the loop then `done(result, failure)`. After a failure
  // the result is empty. The terms allow one try: a call sent again would rest on an old decision.
  template <typename Ask, typename Take>
  void ask(Api& api, Ask call, Take done) {
    const Call terms{.timeout = std::chrono::seconds(5), .attempts = 1, .stop = stop()};
    const auto result = std::make_shared<decltype(call(api, terms))>();
    start([&api, result, call, terms] { *result = call(api, terms); },
          [result, done](const ApiError* failure) { done(std::move(*result), failure); });
  }

 protected:
  // Runs the call, and returns what the loop is to do about it.
  static std::function<void()> run(const std::function<void()>& call, Done done);
};

// Starts a thread whenever none is idle.
class WorkerThreads final : public Workers {
 public:
  explicit WorkerThreads(const std::stop_token& term);
  ~WorkerThreads() override { ending_.request_stop(); }

  void start(std::function<void()> call, Done done) override;
  void post(const std::function<void()>& task) override;
  void end() override;
  std::stop_token stop() const override { return ending_.get_token(); }

  // Runs `done` for the calls that have finished. It throws anything else that a call threw.
  void finish_calls();
  // Until a call has finished, a task is posted, the term ends or the time is up.
  void wait(Clock::duration time);

 private:
  void work();

  std::stop_source ending_;
  const std::stop_callback<std::function<void()>> on_term_end_;
  std::mutex mutex_;
  std::condition_variable_any started_;
  std::condition_variable_any finished_;
  std::deque<std::pair<std::function<void()>, Done>> waiting_;
  std::vector<std::function<void()>> results_;
  size_t idle_ = 0;
  std::vector<std::jthread> threads_;
};

// A read of the API that the leader repeats. One is under way at a time.
class Poll {
 public:
  static constexpr Time kNotAgain = INT64_MAX;

  Poll(Api& api, Workers& workers) : api_(api), workers_(workers) {}

  bool is_due() const { return !under_way_ && api_.now() >= next_; }
  // If a read is under way, another follows it.
  void soon() { next_ = 0; }

  // If it is due, a worker calls `read(api, terms)`. The loop then calls `take(result, failure,
  // asked)`, which returns when to read again. `asked` is when this read began.
  template <typename Read, typename Take>
  void step(Read read, Take take) {
    if (!is_due()) return;
    under_way_ = true;
    next_ = kNotAgain;
    workers_.ask(api_, read,
                 [this, take, asked = api_.now()](auto result, const ApiError* failure) {
                   under_way_ = false;
                   const Time wanted = take(std::move(result), failure, asked);
                   next_ = std::min(next_, wanted);
                 });
  }

 private:
  Api& api_;
  Workers& workers_;
  Time next_ = 0;
  bool under_way_ = false;
};

// What the leader is failing to do, for its log, an alert and `status`.
enum class LeaderTask : uint8_t {
  kReadPauses,
  kWritePauses,
  kReadManagerLease,
  kWatchLeases,
  kEvictInTime,
  kWritePods,
  kStoreOutages,
  kFence,
  kTaint,
  kKeepSpares,
};
inline constexpr std::array<std::string_view, 10> kLeaderTaskNames{
    "read-pauses",   "write-pauses", "read-manager-lease", "watch-leases",
    "evict-in-time", "write-pods",   "store-outages",      "fence",
    "taint",         "keep-spares"};
inline std::string_view name_of(LeaderTask task) {
  return kLeaderTaskNames.at(static_cast<size_t>(task));
}

// For the leader's loop only.
class Troubles {
 public:
  // `tell` is given each error once, for as long as it repeats.
  Troubles(const Api& clock, std::function<void(LeaderTask, std::string_view)> tell)
      : clock_(clock), tell_(std::move(tell)) {}

  // How a call about `subject` went. A conflict is no trouble. Returns whether the call worked.
  bool note(LeaderTask task, const std::string& subject, const ApiError* failure);

  // One error for each task that is failing.
  std::map<LeaderTask, std::string> current();

 private:
  struct Trouble {
    std::string error;
    Time at = 0;
  };

  const Api& clock_;
  const std::function<void(LeaderTask, std::string_view)> tell_;
  std::map<std::pair<LeaderTask, std::string>, Trouble> troubles_;
};

// Paces one kind of write. It has no clock or lock of its own.
class RateLimit {
 public:
  // How many writes it allows before any time has passed.
  explicit RateLimit(double at_first = 1) : allowance_(at_first) {}

  // Earns for the time since the last call, and saves up to `most` writes.
  void earn(Clock::time_point now, double per_second, double most) {
    const std::chrono::duration<double> elapsed = now - last_.value_or(now);
    last_ = now;
    allowance_ = std::min(allowance_ + elapsed.count() * per_second, most);
  }
  // A sum of fractions can fall just short of 1.
  bool allows() const { return allowance_ > 0.999999; }
  // Spending more than the allowance makes later writes wait longer.
  void spend(double writes = 1) { allowance_ -= writes; }

 private:
  double allowance_;
  std::optional<Clock::time_point> last_;
};

// A mutex that is granted in the order in which it was asked for. With std::mutex, a busy loop that
// locks again at once could keep the watches waiting for good.
class FairMutex {
 public:
  void lock() {
    std::unique_lock lock(mutex_);
    const uint64_t ticket = next_ticket_++;
    turn_changed_.wait(lock, [&] { return serving_ == ticket; });
  }

  void unlock() {
    const std::lock_guard lock(mutex_);
    ++serving_;
    turn_changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  uint64_t next_ticket_ = 0;
  uint64_t serving_ = 0;
};

}  // namespace reprieve
