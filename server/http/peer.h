// The limits on one connection that cpp-httplib lacks. It times each read by itself, so a client
// that crawls could stay for ever, and it goes on parsing after it has refused a request.
// Nothing here looks at what the bytes say.
#pragma once

#include <atomic>

#include "server/http/http.h"

namespace reprieve {

class Peer {
 public:
  enum class Phase {
    kHandshake,
    kIdle,
    kRequest,  // From a request's first byte until it has been answered.
    kClosing,  // It has had its last answer.
    kCut,
  };

  // Keeps a duplicate, since the library closes its own without notice.
  Peer(int socket, const HttpService& service);
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer();

  // The connection that this thread serves. The library passes no handle to its callbacks.
  static Peer& current();
  const HttpService& service() const { return service_; }
  // Runs the library's work for the connection.
  void serve(const std::function<void()>& work);

  // These are for the connection's own thread.
  void handshake_done();
  void begin_request() { advance(Phase::kIdle, Phase::kRequest, service_.limits.request); }
  // False if that would be too much of anything but a body.
  bool may_read(size_t bytes);
  void received(size_t bytes);
  void body_grew() { allowance_ = service_.limits.framing_bytes; }
  void answered(bool is_last);
  // Closing with input unread sends a reset, which can overtake the answer. So this first discards
  // what comes, until the client closes or the deadline passes.
  void hang_up() const;
  bool is_over_allowance() const { return allowance_ == 0; }

  // Any thread may call these.
  Phase phase() const { return phase_; }
  bool takes_requests() const { return phase_ < Phase::kClosing; }
  Clock::duration age() const { return Clock::now() - accepted_; }
  Clock::time_point deadline() const { return deadline_; }
  bool was_answered() const { return was_answered_; }
  bool has_input() const;
  bool has_socket() const { return socket_ >= 0; }
  // Ends every read and write, now and later, unless the phase has changed meanwhile.
  bool cut_if_in(Phase phase);

 private:
  void advance(Phase from, Phase to, Clock::duration allowed);

  const int socket_;
  const HttpService& service_;
  const Clock::time_point accepted_ = Clock::now();
  std::atomic<Phase> phase_;
  std::atomic<Clock::time_point> deadline_;
  std::atomic<bool> was_answered_ = false;
  size_t allowance_;
};

}  // namespace reprieve
