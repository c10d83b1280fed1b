#include "control/runtime/workers.h"

#include "base/text.h"

namespace reprieve {

std::function<void()> Workers::run(const std::function<void()>& call, Done done) {
  try {
    call();
    return [done = std::move(done)] { done(nullptr); };
  } catch (const ApiError& error) {
    return [done = std::move(done), error] { done(&error); };
  } catch (const InputError& cause) {
    return [done = std::move(done), error = ApiError(0, cause.what())] { done(&error); };
  } catch (const std::exception&) {
    return [thrown = std::current_exception()] { std::rethrow_exception(thrown); };
  }
}

WorkerThreads::WorkerThreads(const std::stop_token& term)
    : on_term_end_(term, [this] { ending_.request_stop(); }) {}

void WorkerThreads::start(std::function<void()> call, Done done) {
  const std::lock_guard lock(mutex_);
  waiting_.emplace_back(std::move(call), std::move(done));
  if (waiting_.size() > idle_) threads_.emplace_back([this] { work(); });
  started_.notify_one();
}

void WorkerThreads::post(const std::function<void()>& task) {
  const std::lock_guard lock(mutex_);
  results_.push_back(task);
  finished_.notify_one();
}

void WorkerThreads::end() {
  ending_.request_stop();
  threads_.clear();
}

void WorkerThreads::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    started_.wait(lock, stop(), [&] { return !waiting_.empty(); });
    --idle_;
    if (stop().stop_requested()) return;
    auto [call, done] = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    auto result = run(call, std::move(done));
    lock.lock();
    results_.push_back(std::move(result));
    finished_.notify_one();
  }
}

void WorkerThreads::finish_calls() {
  std::unique_lock lock(mutex_);
  const auto results = std::exchange(results_, {});
  lock.unlock();
  // A call that the end of the term broke off has not failed.
  if (stop().stop_requested()) return;
  for (const auto& result : results) result();
}

void WorkerThreads::wait(Clock::duration time) {
  std::unique_lock lock(mutex_);
  finished_.wait_for(lock, stop(), time, [&] { return !results_.empty(); });
}

bool Troubles::note(LeaderTask task, const std::string& subject, const ApiError* failure) {
  if (failure == nullptr || failure->status() == 409) {
    troubles_.erase({task, subject});
    return failure == nullptr;
  }
  Trouble& known = troubles_[{task, subject}];
  std::string error = subject + ": " + failure->what();
  if (error != known.error) tell_(task, error);
  known = {std::move(error), clock_.now()};
  return false;
}

std::map<LeaderTask, std::string> Troubles::current() {
  // A task that still fails is tried again, and noted again, sooner than this.
  constexpr Time kForgottenAfter = 90;
  const Time oldest = clock_.now() - kForgottenAfter;
  std::erase_if(troubles_, [&](const auto& each) { return each.second.at < oldest; });
  std::map<LeaderTask, std::string> failing;
  for (const auto& [key, trouble] : troubles_) failing.try_emplace(key.first, trouble.error);
  return failing;
}

}  // namespace reprieve
