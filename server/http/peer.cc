#include "server/http/peer.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

namespace reprieve {
namespace {

thread_local Peer* current_peer = nullptr;

}  // namespace

// With no TLS nothing shows when a request begins, so such a connection carries only one.
Peer::Peer(int socket, const HttpService& service)
    : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)),
      service_(service),
      phase_(service.tls ? Phase::kHandshake : Phase::kRequest),
      deadline_(accepted_ + (service.tls ? service.limits.handshake : service.limits.request)),
      allowance_(service.limits.framing_bytes) {}

Peer::~Peer() { close(socket_); }

Peer& Peer::current() { return *current_peer; }

void Peer::serve(const std::function<void()>& work) {
  current_peer = this;
  work();
  current_peer = nullptr;
  if (cut_if_in(Phase::kHandshake)) service_.refused("handshake");
}

// The deadline is written first: whoever reads the phase and then the deadline must not find the
// new phase with the old deadline.
void Peer::advance(Phase from, Phase to, Clock::duration allowed) {
  if (phase_ != from) return;
  deadline_ = Clock::now() + allowed;
  allowance_ = service_.limits.framing_bytes;
  phase_.compare_exchange_strong(from, to);
}

// Go's client parks a connection that it dialled and then did not need, so even a first request
// may be long in coming.
void Peer::handshake_done() { advance(Phase::kHandshake, Phase::kIdle, service_.limits.idle); }

bool Peer::may_read(size_t bytes) {
  if (bytes <= allowance_) return true;
  allowance_ = 0;
  if (phase_ == Phase::kClosing) hang_up();
  return false;
}

void Peer::received(size_t bytes) {
  begin_request();
  allowance_ -= bytes;
}

void Peer::answered(bool is_last) {
  was_answered_ = true;
  begin_request();
  if (is_last) return advance(Phase::kRequest, Phase::kClosing, std::chrono::seconds(2));
  advance(Phase::kRequest, Phase::kIdle, service_.limits.idle);
}

void Peer::hang_up() const {
  shutdown(socket_, SHUT_WR);
  while (Clock::now() < deadline() && recv(socket_, nullptr, size_t{1} << 20U, MSG_TRUNC) > 0) {
  }
  shutdown(socket_, SHUT_RD);
}

bool Peer::has_input() const {
  int bytes = 0;
  return ioctl(socket_, FIONREAD, &bytes) == 0 && bytes > 0;
}

bool Peer::cut_if_in(Phase phase) {
  if (phase == Phase::kCut || !phase_.compare_exchange_strong(phase, Phase::kCut)) return false;
  shutdown(socket_, SHUT_RDWR);
  return true;
}

}  // namespace reprieve
