#include "server/http/peers.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <system_error>

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// Time enough to shake hands and bring the request that a connection was opened for.
constexpr auto kFirstRequestWithin = 1s;

int socket_option(int socket, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  getsockopt(socket, SOL_SOCKET, name, &value, &size);
  return value;
}

int local_port(int socket) {
  sockaddr_in6 local{};  // The port is at the same place in both families.
  socklen_t size = sizeof local;
  getsockname(socket, reinterpret_cast<sockaddr*>(&local), &size);
  const bool has_port = local.sin6_family == AF_INET || local.sin6_family == AF_INET6;
  return has_port ? ntohs(local.sin6_port) : -1;
}

// An API server that has vanished must not keep its share of the connections.
void probe_when_silent(int socket) {
  const auto set = [&](int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 15);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

// cpp-httplib does not say which socket it has accepted. It is the one connection on the port that
// probe_when_silent() has not had yet, and the kernel gave it the lowest number that was free.
int newly_accepted(int port) {
  constexpr int kMoreThanAreEverOpen = 16384;
  for (int socket = 0; socket < kMoreThanAreEverOpen; ++socket) {
    if (socket_option(socket, SO_KEEPALIVE) == 0 && socket_option(socket, SO_ACCEPTCONN) == 0 &&
        local_port(socket) == port) {
      return socket;
    }
  }
  return -1;
}

}  // namespace

Peers::Peers(const HttpService& service)
    : service_(service), timekeeper_([this](const std::stop_token& stop) {
        while (sleep_for(250ms, stop)) cut_overdue();
      }) {}

Peers::~Peers() {
  for (bool empty = false; !empty; std::this_thread::sleep_for(5ms)) {
    const std::lock_guard lock(mutex_);
    for (auto& [peer, thread] : open_) {
      if (!peer.was_answered() && peer.age() < kFirstRequestWithin) continue;
      peer.cut_if_in(Peer::Phase::kHandshake);
      // A request may have come that the connection's thread has not seen yet.
      if (!peer.has_input()) peer.cut_if_in(Peer::Phase::kIdle);
    }
    empty = open_.empty();
  }
}

void Peers::admit(int port, const std::function<void()>& work) {
  const int socket = newly_accepted(port);
  probe_when_silent(socket);
  if (start(socket, work)) return;
  service_.refused("connections");
  // Only `work` can close the socket. It ends at once on one that is shut.
  shutdown(socket, SHUT_RDWR);
  Peer refused(socket, service_);
  refused.cut_if_in(refused.phase());
  refused.serve(work);
}

bool Peers::start(int socket, const std::function<void()>& work) {
  join_finished();
  const std::lock_guard lock(mutex_);
  if (open_.size() >= service_.limits.connections && !make_room()) return false;
  const auto served = open_.emplace(open_.end(), socket, service_);
  try {
    if (served->peer.has_socket()) {
      served->thread = std::jthread([this, served, work] {
        served->peer.serve(work);
        const std::lock_guard done(mutex_);
        finished_.splice(finished_.end(), open_, served);
      });
      return true;
    }
  } catch (const std::system_error&) {
    // The system has no thread to give.
  }
  open_.erase(served);
  return false;
}

// At the limit, a client that has stalled before its first answer gives way to a new one.
bool Peers::make_room() {
  return std::ranges::any_of(open_, [](Served& each) {
    Peer& peer = each.peer;
    return !peer.was_answered() && peer.age() >= kFirstRequestWithin &&
           peer.cut_if_in(peer.phase());
  });
}

void Peers::join_finished() {
  std::list<Served> to_join;
  const std::lock_guard lock(mutex_);
  to_join.swap(finished_);
}

void Peers::cut_overdue() {
  join_finished();
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  for (auto& [peer, thread] : open_) {
    const Peer::Phase phase = peer.phase();
    if (now < peer.deadline() || !peer.cut_if_in(phase)) continue;
    if (phase == Peer::Phase::kHandshake) service_.refused("handshake");
    if (phase == Peer::Phase::kRequest) service_.refused("timeout");
  }
}

}  // namespace reprieve
