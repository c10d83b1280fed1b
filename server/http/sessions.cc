#include "server/http/sessions.h"

#include <algorithm>
#include <system_error>

namespace reprieve {

// Nothing tells of a connection that has become idle.
constexpr std::chrono::milliseconds kBetweenLooksForIdle{20};

HttpSessions::~HttpSessions() {
  std::unique_lock lock(mutex_);
  while (!open_.empty()) {
    for (Running& each : open_) each.session.connection().give_way();
    one_finished_.wait_for(lock, kBetweenLooksForIdle);
  }
}

void HttpSessions::admit(int socket) {
  const HttpService& service = shared_.service;
  std::unique_lock lock(mutex_);
  while (open_.size() >= service.limits.connections) {
    // One that is giving way already comes first, so no second one has to.
    const auto longest_idle = std::ranges::min_element(
        open_, {}, [](Running& each) { return each.session.connection().idle_since(); });
    if (longest_idle->session.connection().give_way()) service.refused("connections");
    one_finished_.wait_for(lock, kBetweenLooksForIdle);
  }
  const auto running = open_.emplace(open_.end(), socket, shared_);
  try {
    running->thread = std::jthread([this, running] {
      running->session.serve();
      finish(running);
    });
  } catch (const std::system_error&) {  // The system has no thread to give.
    service.refused("connections");
    open_.erase(running);
  }
}

void HttpSessions::finish(std::list<Running>::iterator running) {
  std::jthread to_join;
  const std::lock_guard lock(mutex_);
  to_join = std::exchange(last_finished_, std::move(running->thread));
  open_.erase(running);
  one_finished_.notify_one();
}

}  // namespace reprieve
