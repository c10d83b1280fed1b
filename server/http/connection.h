// One client's socket, as the stream that cpp-httplib reads and writes. It holds the limits that
// the library lacks: a deadline for the whole request, and a count of bytes. It never looks at what
// the bytes say.
#pragma once

#include <array>
#include <atomic>

#include "server/http/server.h"

// cpp-httplib's settings. A copy that the system has compiled keeps its own.
// A line has room for a bearer token. The library holds each short query parameter of a line in 40
// times its size before any handler can refuse it, so this times the connections must fit the
// memory limit.
#define CPPHTTPLIB_MAX_LINE_LENGTH 4096
#define CPPHTTPLIB_HEADER_MAX_COUNT 64
#define CPPHTTPLIB_REQUEST_URI_MAX_LENGTH 512

#include <httplib.h>

namespace reprieve {

class Connection final : public httplib::Stream {
 public:
  // Takes over the socket.
  Connection(int socket, const HttpService& service);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override;

  // These are for the connection's own thread. After a `false`, only hang_up() is left to do.
  bool shake_hands();
  bool await_request();
  void body_grew() { allowance_ = service_.limits.framing_bytes; }
  // The library would take what is left of a refused request for further ones.
  void stop_reading() { reads_ = false; }
  bool reads() const { return reads_; }
  // Closing with input unread sends a reset, which can overtake the answer. So this first discards
  // what comes, until the client closes or two seconds have passed.
  void hang_up();
  bool is_over_allowance() const { return allowance_ == 0; }
  Clock::time_point deadline() const { return deadline_; }
  Clock::duration age() const { return Clock::now() - accepted_; }

  // Any thread may call these.
  static constexpr Clock::time_point kBusy = Clock::time_point::max();
  Clock::time_point idle_since() const { return idle_since_; }
  // Ends the connection, unless a request has begun or it has been idle for less than `least`.
  bool give_way(Clock::duration least);

  ssize_t read(char* into, size_t size) override;
  ssize_t write(const char* bytes, size_t size) override;
  socket_t socket() const override { return socket_; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  // Reads and writes do their own waiting.
  bool is_readable() const override { return true; }
#ifdef CPPHTTPLIB_VERSION_NUM
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  time_t duration() const override { return 0; }
#else  // Debian 12's version.
  bool is_writable() const override { return true; }
#endif

 private:
  static constexpr Clock::time_point kGaveWay = Clock::time_point::min();

  bool wait_for(short event) const;
  bool wait_idle(Clock::time_point since);
  template <typename Operation>
  int until_done(Operation operation, const char* if_late);
  int receive(char* into, size_t size);

  const int socket_;
  const HttpService& service_;
  const Clock::time_point accepted_ = Clock::now();
  std::unique_ptr<BIO, void (*)(BIO*)> stream_;  // The socket, with TLS on top if there is any.
  std::atomic<Clock::time_point> idle_since_ = kBusy;
  Clock::time_point deadline_;
  size_t allowance_ = 0;
  bool reads_ = true;
  bool is_cut_ = false;
  // The library reads a head one byte at a time.
  std::array<char, 1024> buffer_{};
  std::string_view unread_;
};

// Answers the connection's requests until it ends, and refuses those that no handler should see.
void serve_requests(Connection& connection, const HttpService& service, Pool<>& large_bodies);

}  // namespace reprieve
