// A TCP connection, with or without TLS, whose every wait ends at one deadline.
#pragma once

#include <openssl/types.h>

#include <array>
#include <memory>
#include <stdexcept>

#include "kube/io.h"

namespace reprieve {

class NetworkError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The cause of OpenSSL's latest failure on this thread.
std::string tls_error();

// For one thread, but for interrupt(). The process must ignore SIGPIPE.
class Connection {
 public:
  // Takes over a non-blocking socket.
  explicit Connection(int socket);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Throws NetworkError.
  static std::unique_ptr<Connection> dial(const std::string& host, int port,
                                          Clock::time_point deadline);

  void set_deadline(Clock::time_point deadline) { deadline_ = deadline; }
  bool expired() const { return Clock::now() >= deadline_; }

  bool accept_tls(SSL_CTX* context);
  // Verifies `name` if the context verifies at all. Throws NetworkError.
  void connect_tls(SSL_CTX* context, const std::string& name);

  // Waits for something to read, or for the peer to close.
  bool await_data();
  // At least one byte; 0 at the end, and -1 on an error or at the deadline.
  ssize_t read(char* to, size_t size) {
    if (size != 1 || begin_ == end_) return read_some(to, size);
    *to = buffer_[begin_++];  // HTTP headers are read a byte at a time.
    return 1;
  }
  // Writes are gathered, so that an HTTP message leaves in one piece.
  void write(std::string_view bytes) { unsent_ += bytes; }
  bool flush();

  // Ends any wait, now and later. Any thread may call it.
  void interrupt() const;

 private:
  bool await(short events);
  bool retry_after(int result, short plain_events);
  ssize_t receive(char* to, size_t size);
  ssize_t read_some(char* to, size_t size);
  bool handshake();

  int socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  Clock::time_point deadline_;
  std::array<char, 1024> buffer_{};
  size_t begin_ = 0;
  size_t end_ = 0;
  std::string unsent_;
};

}  // namespace reprieve
