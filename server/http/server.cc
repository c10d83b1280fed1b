#include "server/http/server.h"

#include <fmt/format.h>
#include <netdb.h>
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "base/text.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// Sets `port` to the one bound. Gives -1 and errno on failure.
int try_listen(const char* host, int& port) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host, std::to_string(port).c_str(), &hints, &found) != 0) {
    errno = EADDRNOTAVAIL;
    return -1;
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  const int listener = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (listener < 0) return -1;
  const int yes = 1;
  const int no = 0;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  sockaddr_in6 bound{};  // The port is at the same place in both families.
  socklen_t size = sizeof bound;
  if (bind(listener, found->ai_addr, found->ai_addrlen) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    const int error = errno;
    close(listener);
    errno = error;
    return -1;
  }
  port = ntohs(bound.sin6_port);
  return listener;
}

int listen_on(const std::string& host, int& port) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string name = bracketed ? host.substr(1, host.size() - 2) : host;
  int listener = try_listen(name.empty() ? "::" : name.c_str(), port);
  if (listener < 0 && name.empty()) listener = try_listen("0.0.0.0", port);  // No IPv6.
  if (listener >= 0) return listener;
  const std::string cause = std::generic_category().message(errno);
  throw InputError(fmt::format("cannot listen on {}:{}: {}", printable(host), port, cause));
}

int listen_port(std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || address.find('/') != std::string_view::npos)
    throw InputError(excerpt(address) + " is not HOST:PORT");
  const int64_t port = canonical_integer(address.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > 65535) throw InputError(excerpt(address) + " has no valid port");
  return static_cast<int>(port);
}

std::vector<std::unique_ptr<FastLane>> open_lanes(const HttpService& service,
                                                  const std::atomic<bool>& draining) {
  constexpr int kMostLanes = 4;
  cpu_set_t usable;
  const int cpus =
      sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : kMostLanes;
  std::vector<std::unique_ptr<FastLane>> lanes(service.post.empty() ? 0
                                                                    : std::min(cpus, kMostLanes));
  for (auto& lane : lanes) lane = std::make_unique<FastLane>(service, draining);
  return lanes;
}

}  // namespace

HttpServer::HttpServer(std::string_view address, HttpService service)
    : service_(std::move(service)),
      host_(address.substr(0, address.rfind(':'))),
      port_(listen_port(address)),
      protocol_(service_, draining_),
      lanes_(open_lanes(service_, draining_)),
      listener_(listen_on(host_, port_)),
      acceptor_([this](const std::stop_token& stop) { accept_connections(stop); }) {}

HttpServer::~HttpServer() {
  draining_ = true;
  acceptor_.request_stop();
  acceptor_.join();
  close(listener_);
  for (bool empty = false; !empty; std::this_thread::sleep_for(5ms)) {
    const std::lock_guard lock(mutex_);
    for (Peer& peer : peers_) {
      // A new connection gets a moment to bring the request that it was opened for.
      const bool fresh = !peer.answered && Clock::now() - peer.accepted < 1s;
      if (!fresh && !peer.busy.exchange(true)) peer.connection->interrupt();
    }
    empty = peers_.empty();
  }
}

void HttpServer::accept_connections(const std::stop_token& stop) {
  const std::stop_callback wake(stop, [this] { shutdown(listener_, SHUT_RD); });
  while (!stop.stop_requested()) {
    pollfd waiting{listener_, POLLIN, 0};
    poll(&waiting, 1, 200);
    const int socket = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket >= 0) {
      admit(std::make_unique<Connection>(socket));
    } else if (errno == EMFILE || errno == ENFILE) {
      sleep_for(10ms, stop);
    }
    std::list<Peer> to_join;
    const std::lock_guard lock(mutex_);
    to_join.swap(finished_);
  }
}

void HttpServer::admit(std::unique_ptr<Connection> connection) {
  const std::lock_guard lock(mutex_);
  if (peers_.size() >= service_.limits.connections && !make_room()) {
    service_.refused("connections");
    return;
  }
  const auto peer = peers_.emplace(peers_.end());
  peer->connection = std::move(connection);
  try {
    peer->thread = std::jthread([this, peer] {
      serve(*peer);
      const std::lock_guard done(mutex_);
      peer->connection.reset();
      finished_.splice(finished_.end(), peers_, peer);
    });
  } catch (const std::system_error&) {
    peers_.erase(peer);
    service_.refused("connections");
  }
}

// At the limit, a client that has stalled before its first answer gives way to a new one.
bool HttpServer::make_room() {
  for (Peer& peer : peers_) {
    if (Clock::now() - peer.accepted < 1s) break;
    if (peer.answered.exchange(true)) continue;
    peer.connection->interrupt();
    return true;
  }
  return false;
}

void HttpServer::serve(Peer& peer) {
  Connection& connection = *peer.connection;
  connection.set_deadline(peer.accepted + service_.limits.handshake);
  if (service_.tls) {
    const auto context = service_.tls();
    if (!context || !connection.accept_tls(context.get())) return service_.refused("handshake");
  }
  FastLane* lane = lanes_.empty() ? nullptr : lanes_[next_lane_++ % lanes_.size()].get();
  // Go's client parks a connection that it dialled and then did not need, so even a first request
  // may be long in coming.
  connection.set_deadline(Clock::now() + service_.limits.idle);
  while (connection.await_data() && !peer.busy.exchange(true)) {
    do {
      if (!protocol_.exchange(connection)) return;
      peer.answered = true;
      connection.set_deadline(Clock::now() + service_.limits.idle);
      if (lane != nullptr && !lane->serve(connection)) return;
    } while (connection.has_buffered());
    peer.busy = false;
  }
}

}  // namespace reprieve
