#include "server/http/server.h"

#include <fmt/format.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <list>
#include <locale>
#include <system_error>
#include <utility>

#include "base/text.h"
#include "server/http/connection.h"

namespace reprieve {
namespace {

// Nothing signals that a connection has become idle, so waiters look again this often.
constexpr std::chrono::milliseconds kBetweenLooksForIdle{20};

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

void apply_process_settings() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  // Left alone, glibc keeps large freed buffers in each of eight arenas for every core of the node.
  mallopt(M_MMAP_THRESHOLD, 256 << 10);  // NOLINT(concurrency-mt-unsafe)
  mallopt(M_ARENA_MAX, 4);               // NOLINT(concurrency-mt-unsafe)
  // And it would give the system back, after each review, the pages that the next one needs.
  mallopt(M_TRIM_THRESHOLD, 1 << 20);  // NOLINT(concurrency-mt-unsafe)
  // Where huge pages are always on, each connection's stack could take 2 MiB.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

// Gives each connection a thread, so that a stalled client or a slow lookup holds up no other.
class HttpServer::Listener final : public httplib::Server {
 public:
  explicit Listener(HttpService service) : service_(std::move(service)) {
    new_task_queue = [] { return new OnAcceptingThread; };
    // The library's own choice, SO_REUSEPORT, would let two servers share a port unawares.
    set_socket_options([](int socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
  }

  // Finishes the requests under way, and closes the rest.
  ~Listener() override {
    std::unique_lock lock(mutex_);
    while (!open_.empty()) {
      // A client that has just connected, or been answered, may be about to send a request.
      for (Running& each : open_) each.connection.give_way(std::chrono::seconds(1));
      one_finished_.wait_for(lock, kBetweenLooksForIdle);
    }
  }

  // Returns the port, which the system chooses for 0. On failure it returns -1 and sets errno.
  int bind_to(const std::string& host, int port) {
    errno = EADDRNOTAVAIL;  // For a name that does not resolve.
    if (port != 0 && !bind_to_port(host, port)) return -1;
    if (port == 0) port = bind_to_any_port(host);
    // The library's backlog is five.
    return port >= 0 && ::listen(svr_sock_, SOMAXCONN) == 0 ? port : -1;
  }

 private:
  struct Running {
    Running(int socket, const HttpService& service) : connection(socket, service) {}

    Connection connection;
    std::jthread thread;
  };

  // Takes over an accepted socket, as the library's own SSLServer does. At the limit it waits, and
  // so do the clients in the kernel's backlog.
  bool process_and_close_socket(socket_t socket) override {
    std::unique_lock lock(mutex_);
    while (open_.size() >= service_.limits.connections) {
      make_room();
      one_finished_.wait_for(lock, kBetweenLooksForIdle);
    }
    const auto running = open_.emplace(open_.end(), socket, service_);
    try {
      running->thread = std::jthread([this, running] {
        serve_requests(running->connection, service_, large_bodies_);
        finish(running);
      });
    } catch (const std::system_error&) {  // The system has no thread to give.
      service_.refused("connections");
      open_.erase(running);
    }
    return true;
  }

  void make_room() {
    const HttpLimits& limits = service_.limits;
    const auto now = Clock::now();
    Connection* longest_idle = &open_.front().connection;
    bool is_quiet = true;
    for (Running& each : open_) {
      Connection& connection = each.connection;
      const Clock::time_point since = connection.idle_since();
      // A connection that is already giving way counts as the longest idle, so no second one
      // closes.
      if (since < longest_idle->idle_since()) longest_idle = &connection;
      is_quiet = is_quiet && (since <= now - limits.quiet || since == Connection::kBusy);
    }
    if (longest_idle->give_way(is_quiet ? limits.quiet : limits.abandoned))
      service_.refused("connections");
  }

  void finish(std::list<Running>::iterator running) {
    std::jthread to_join;
    const std::lock_guard lock(mutex_);
    to_join = std::exchange(last_finished_, std::move(running->thread));
    open_.erase(running);
    one_finished_.notify_one();
  }

  const HttpService service_;
  Pool<> large_bodies_{service_.limits.large_bodies};
  std::mutex mutex_;
  std::condition_variable one_finished_;
  std::list<Running> open_;
  std::jthread last_finished_;  // The next to finish joins it.
};

HttpServer::HttpServer(std::string_view address, HttpService service) {
  const std::string host(address.substr(0, address.rfind(':')));
  const int port = listen_port(address);
  service.sheds = [this, sheds = service.sheds] { return sheds() || draining_; };
  // Each connection compiles its routes as regular expressions, and libstdc++ fills the caches that
  // this uses with no lock. So fill them before any connection has a thread.
  const auto& characters = std::use_facet<std::ctype<char>>(std::locale());
  for (int code = 1; code < 128; ++code)
    characters.narrow(characters.widen(static_cast<char>(code)), 0);
  const auto listen_on = [&](const std::string& name) {
    listener_ = std::make_unique<Listener>(service);
    return listener_->bind_to(name, port);
  };
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string name = bracketed ? host.substr(1, host.size() - 2) : host;
  int bound = listen_on(name.empty() ? "::" : name);
  if (bound < 0 && name.empty()) bound = listen_on("0.0.0.0");  // For a machine with no IPv6.
  if (bound < 0) {
    const std::string cause = std::generic_category().message(errno);
    throw InputError(fmt::format("cannot listen on {}:{}: {}", printable(host), port, cause));
  }
  address_ = fmt::format("{}:{}", host, bound);
  acceptor_ = std::jthread([this] {
    // The library gives up on an error such as ENFILE. Ending the process gets it started again.
    if (!listener_->listen_after_bind())
      throw std::runtime_error("cannot accept connections on " + address_);
  });
  // Until then the library would ignore a stop().
  while (!listener_->is_running()) std::this_thread::yield();
}

HttpServer::~HttpServer() {
  drain();
  listener_->stop();
}

}  // namespace reprieve
