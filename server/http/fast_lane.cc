#include "server/http/fast_lane.h"

#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "base/json.h"
#include "server/http/protocol.h"

namespace reprieve {
namespace {

constexpr std::chrono::milliseconds kSweepInterval(100);

// Whether the body follows at once, is small, and leaves the connection as it was.
bool suits_a_lane(const HttpHead& head, const HttpLimits& limits) {
  return !head.refusal && !head.chunked && !head.expects_continue && !head.asks_to_close &&
         !head.abandons_input && head.body_bytes <= limits.small_body_bytes;
}

}  // namespace

FastLane::FastLane(const HttpService& service, const std::atomic<bool>& draining)
    : service_(service),
      draining_(draining),
      poller_(epoll_create1(EPOLL_CLOEXEC)),
      received_(service.limits.header_bytes + service.limits.small_body_bytes, '\0') {
  if (poller_ < 0) throw std::system_error(errno, std::generic_category(), "epoll_create1");
  received_.reserve(received_.size() + JsonParser::kPadding);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

FastLane::~FastLane() {
  thread_.request_stop();
  thread_.join();
  close(poller_);
}

bool FastLane::serve(Connection& connection) {
  if (draining_ || connection.has_buffered()) return true;
  Guest guest{.connection = &connection};
  epoll_event interest{EPOLLIN, {.ptr = &guest}};
  std::unique_lock lock(mutex_);
  if (epoll_ctl(poller_, EPOLL_CTL_ADD, connection.descriptor(), &interest) != 0) return true;
  guest.place = guests_.insert(guests_.end(), &guest);
  guest.left.wait(lock, [&] { return guest.outcome != Outcome::kStays; });
  lock.unlock();
  return guest.outcome == Outcome::kGivenBack && connection.flush();
}

void FastLane::run(const std::stop_token& stop) {
  std::array<epoll_event, 64> ready{};
  for (auto next_sweep = Clock::now(); !stop.stop_requested();) {
    const int count = epoll_wait(poller_, ready.data(), ready.size(), kSweepInterval.count());
    for (int i = 0; i < count; ++i) {
      Guest& guest = *static_cast<Guest*>(ready.at(i).data.ptr);
      const Outcome outcome = draining_ ? Outcome::kGivenBack : attend(guest);
      if (outcome == Outcome::kStays) continue;
      const std::lock_guard lock(mutex_);
      dismiss(guest, outcome);
    }
    if (Clock::now() < next_sweep) continue;
    sweep();
    next_sweep = Clock::now() + kSweepInterval;
  }
}

FastLane::Outcome FastLane::attend(Guest& guest) {
  Connection& connection = *guest.connection;
  std::string_view request;
  std::optional<HttpHead> head;
  while (!head || request.size() < head->size + head->body_bytes) {
    const ssize_t size =
        connection.read_now(&received_[request.size()], received_.size() - request.size());
    if (size < 0) return Outcome::kFinished;
    if (size == 0) {
      connection.put_back(request);
      if (!guest.partial_since) guest.partial_since = Clock::now();
      return Outcome::kStays;
    }
    request = {received_.data(), request.size() + static_cast<size_t>(size)};
    if (head) continue;
    head = read_head(request, service_);
    if (head && !suits_a_lane(*head, service_.limits)) head.reset();
    if (!head) break;
  }
  guest.partial_since.reset();
  if (head && request.size() == head->size + head->body_bytes)
    return answer(connection, *head, request);
  connection.put_back(request);
  return Outcome::kGivenBack;
}

FastLane::Outcome FastLane::answer(Connection& connection, const HttpHead& head,
                                   std::string_view request) {
  const auto now = Clock::now();
  const std::string_view body = request.substr(head.size);
  const auto response =
      call_handler(service_, head, {body, head.timeout, now + service_.limits.request, false});
  if (!response) {
    connection.put_back(request);
    return Outcome::kGivenBack;
  }
  write_answer(connection, head, *response, false);
  connection.set_deadline(now);  // So that it does not wait.
  const bool sent = connection.flush();
  connection.set_deadline(now + service_.limits.idle);
  return sent && !connection.has_buffered() ? Outcome::kStays : Outcome::kGivenBack;
}

// A request that is slow in coming goes to the connection's thread, which holds it to a deadline.
void FastLane::sweep() {
  const auto now = Clock::now();
  const std::lock_guard lock(mutex_);
  for (auto next = guests_.begin(); next != guests_.end();) {
    Guest& guest = **next++;
    const bool slow = guest.partial_since && now - *guest.partial_since > kSweepInterval;
    if (slow || draining_ || now >= guest.connection->deadline()) {
      dismiss(guest, Outcome::kGivenBack);
    }
  }
}

void FastLane::dismiss(Guest& guest, Outcome outcome) {
  epoll_ctl(poller_, EPOLL_CTL_DEL, guest.connection->descriptor(), nullptr);
  guests_.erase(guest.place);
  guest.outcome = outcome;
  guest.left.notify_one();
}

}  // namespace reprieve
