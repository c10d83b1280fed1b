// Makes the leader's calls of the API away from its loop, so that a slow call delays nothing else.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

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
  // Makes the loop take a turn soon. Any thread may call.
  virtual void wake() {}
  // Stopped when the term ends.
  virtual std::stop_token stop() const = 0;

  // For a call that has a result. `done` is given it, or an empty one after a failure.
  template <typename Ask, typename Take>
  void ask(Ask call, Take done) {
    const auto result = std::make_shared<decltype(call())>();
    start([result, call] { *result = call(); },
          [result, done](const ApiError* failure) { done(std::move(*result), failure); });
  }
  // A call that is tried once: sent again later, it would rest on an old decision.
  Call one_try() const {
    return {.timeout = std::chrono::seconds(5), .attempts = 1, .stop = stop()};
  }

 protected:
  // Runs the call, and returns what the loop is to do about it.
  static std::function<void()> run(const std::function<void()>& call, Done done);
};

// Starts a thread whenever none is idle.
class WorkerThreads final : public Workers {
 public:
  explicit WorkerThreads(const std::stop_token& term);
  // Breaks off the calls that are under way.
  ~WorkerThreads() override { ending_.request_stop(); }

  void start(std::function<void()> call, Done done) override;
  void wake() override;
  std::stop_token stop() const override { return ending_.get_token(); }

  // Runs `done` for the calls that have finished. It throws anything else that a call threw.
  void finish_calls();
  // Until a call has finished, `wake` is called, the term ends or the time is up.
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

}  // namespace reprieve
