#include "server/http/sessions.h"

#include <system_error>
#include <utility>

namespace reprieve {

// Nothing tells of a connection that has become idle.
constexpr std::chrono::milliseconds kBetweenLooksForIdle{20};

HttpSessions::~HttpSessions() {
  std::unique_lock lock(mutex_);
  while (!open_.empty()) {
    // One that has only just connected, or been answered, may be about to send a request.
    for (Running& each : open_) each.session.connection().give_way(std::chrono::seconds(1));
    one_finished_.wait_for(lock, kBetweenLooksForIdle);
  }
}

void HttpSessions::make_room() {
  const HttpLimits& limits = shared_.service.limits;
  const auto now = Clock::now();
  Connection* longest_idle = &open_.front().session.connection();
  bool is_quiet = true;
  for (Running& each : open_) {
    Connection& connection = each.session.connection();
    const Clock::time_point since = connection.idle_since();
    // One that is giving way already comes first, so no second one has to.
    if (since < longest_idle->idle_since()) longest_idle = &connection;
    is_quiet = is_quiet && (since <= now - limits.quiet || since == Connection::kBusy);
  }
  if (longest_idle->give_way(is_quiet ? limits.quiet : limits.abandoned))
    shared_.service.refused("connections");
}

void HttpSessions::admit(int socket) {
  const HttpService& service = shared_.service;
  std::unique_lock lock(mutex_);
  while (open_.size() >= service.limits.connections) {
    make_room();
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
