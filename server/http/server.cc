#include "server/http/server.h"

#include <fmt/format.h>

#include <limits>
#include <system_error>

#include "base/text.h"
#include "server/http/peers.h"
#include "server/http/routes.h"
#include "server/http/tls.h"

namespace reprieve {
namespace {

class ThreadForEach : public httplib::TaskQueue {
 public:
  // void in old versions of the library, and bool in new ones.
  using Taken = decltype(std::declval<TaskQueue>().enqueue({}));

  ThreadForEach(const HttpService& service, int port)
      : peers_(std::in_place, service), port_(port) {}

  Taken enqueue(std::function<void()> work) override {
    peers_->admit(port_, work);
    return static_cast<Taken>(true);
  }
  void shutdown() override { peers_.reset(); }

 private:
  std::optional<Peers> peers_;
  int port_;
};

// Old versions of the library give the context as a reference, and new ones as a void pointer.
struct SetUpTls {
  bool operator()(SSL_CTX& context) const { return (*this)(&context); }
  bool operator()(void* context) const {
    hand_sessions_to_peers(static_cast<SSL_CTX*>(context));
    return true;
  }
};

std::unique_ptr<httplib::Server> new_server(const HttpService& service) {
  std::unique_ptr<httplib::Server> server = service.tls
                                                ? std::make_unique<httplib::SSLServer>(SetUpTls())
                                                : std::make_unique<httplib::Server>();
  const HttpLimits& limits = service.limits;
  server->set_tcp_nodelay(true)
      .set_keep_alive_max_count(service.tls ? std::numeric_limits<size_t>::max() : 1)
      .set_keep_alive_timeout(std::chrono::ceil<std::chrono::seconds>(limits.idle).count())
      // Peers cuts a slow client sooner, and counts it.
      .set_read_timeout(2 * limits.request)
      .set_write_timeout(limits.request)
      .set_payload_max_length(limits.escaped_body_bytes);
  return server;
}

int listen_port(std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || address.find('/') != std::string_view::npos)
    throw InputError(excerpt(address) + " is not HOST:PORT");
  const int64_t port = canonical_integer(address.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > 65535) throw InputError(excerpt(address) + " has no valid port");
  return static_cast<int>(port);
}

}  // namespace

HttpServer::HttpServer(std::string_view address, HttpService service)
    : service_(std::move(service)),
      host_(address.substr(0, address.rfind(':'))),
      port_(listen_port(address)),
      bodies_(service_.limits) {
  const bool bracketed = host_.starts_with('[') && host_.ends_with(']');
  const std::string name = bracketed ? host_.substr(1, host_.size() - 2) : host_;
  // The second is for a machine with no IPv6.
  if (name.empty() ? !try_listen("::") && !try_listen("0.0.0.0") : !try_listen(name)) {
    const std::string cause = std::generic_category().message(errno);
    throw InputError(fmt::format("cannot listen on {}:{}: {}", printable(host_), port_, cause));
  }
  add_routes(*server_, service_, bodies_, draining_);
  server_->new_task_queue = [this] { return new ThreadForEach(service_, port_); };
  acceptor_ = std::jthread([this] {
    // The library gives up on an error such as ENFILE. A process that ends is started again.
    if (!server_->listen_after_bind())
      throw std::runtime_error("cannot accept connections on " + this->address());
  });
  // Until then the library would ignore a stop().
  while (!server_->is_running()) std::this_thread::yield();
}

HttpServer::~HttpServer() {
  draining_ = true;
  server_->stop();
}

// Sets errno on failure.
bool HttpServer::try_listen(const std::string& host) {
  server_ = new_server(service_);
  const auto listener = std::make_shared<int>(-1);
  // The library's own choice, SO_REUSEPORT, would let two servers share a port unawares.
  server_->set_socket_options([listener](int socket) {
    const int yes = 1;
    setsockopt(*listener = socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  errno = EADDRNOTAVAIL;  // For a name that does not resolve.
  const int bound = port_ == 0                           ? server_->bind_to_any_port(host)
                    : server_->bind_to_port(host, port_) ? port_
                                                         : -1;
  // The library's backlog is five.
  if (bound < 0 || listen(*listener, SOMAXCONN) != 0) return false;
  port_ = bound;
  return true;
}

}  // namespace reprieve
