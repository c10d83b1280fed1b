#include "server/http/server.h"

#include <fmt/format.h>

#include <system_error>

#include "base/text.h"
#include "server/http/sessions.h"

namespace reprieve {
namespace {

class OnAcceptingThread : public httplib::TaskQueue {
 public:
  // void in old versions of the library, and bool in new ones.
  using Taken = decltype(std::declval<TaskQueue>().enqueue({}));

  Taken enqueue(std::function<void()> work) override {
    work();
    return static_cast<Taken>(true);
  }
  void shutdown() override {}
};

int listen_port(std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || address.find('/') != std::string_view::npos)
    throw InputError(excerpt(address) + " is not HOST:PORT");
  const int64_t port = canonical_integer(address.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > 65535) throw InputError(excerpt(address) + " has no valid port");
  return static_cast<int>(port);
}

}  // namespace

// It takes each socket where the library's own SSLServer does.
class HttpServer::Listener final : public httplib::Server {
 public:
  explicit Listener(const HttpService& service) : shared_{service} {
    new_task_queue = [] { return new OnAcceptingThread; };
    // The library's own choice, SO_REUSEPORT, would let two servers share a port unawares.
    set_socket_options([](int socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
  }

  // The library's backlog is five.
  bool lengthen_backlog() { return ::listen(svr_sock_, SOMAXCONN) == 0; }
  void drain() { shared_.draining = true; }

 private:
  bool process_and_close_socket(socket_t socket) override {
    sessions_.admit(socket);
    return true;
  }

  HttpShared shared_;
  HttpSessions sessions_{shared_};
};

HttpServer::HttpServer(std::string_view address, const HttpService& service)
    : host_(address.substr(0, address.rfind(':'))), port_(listen_port(address)) {
  const bool bracketed = host_.starts_with('[') && host_.ends_with(']');
  const std::string name = bracketed ? host_.substr(1, host_.size() - 2) : host_;
  // The second is for a machine with no IPv6.
  if (name.empty() ? !try_listen("::", service) && !try_listen("0.0.0.0", service)
                   : !try_listen(name, service)) {
    const std::string cause = std::generic_category().message(errno);
    throw InputError(fmt::format("cannot listen on {}:{}: {}", printable(host_), port_, cause));
  }
  acceptor_ = std::jthread([this] {
    // The library gives up on an error such as ENFILE. A process that ends is started again.
    if (!listener_->listen_after_bind())
      throw std::runtime_error("cannot accept connections on " + this->address());
  });
  // Until then the library would ignore a stop().
  while (!listener_->is_running()) std::this_thread::yield();
}

HttpServer::~HttpServer() {
  drain();
  listener_->stop();
}

void HttpServer::drain() { listener_->drain(); }

// Sets errno on failure.
bool HttpServer::try_listen(const std::string& host, const HttpService& service) {
  listener_ = std::make_unique<Listener>(service);
  errno = EADDRNOTAVAIL;  // For a name that does not resolve.
  const int bound = port_ == 0                             ? listener_->bind_to_any_port(host)
                    : listener_->bind_to_port(host, port_) ? port_
                                                           : -1;
  if (bound < 0 || !listener_->lengthen_backlog()) return false;
  port_ = bound;
  return true;
}

}  // namespace reprieve
