// Sends one review again and again over kept TLS connections to a server on loopback, each time
// with a new uid, and holds every answer to the expected bytes. bench/measure.py writes its job.
#include <fmt/format.h>
#include <openssl/ssl.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>

#include "base/io.h"
#include "base/json.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr size_t kSerialDigits = 12;  // The last group of a UUID.
// Go's client, and so the API server, sends a full buffer and then the rest.
constexpr size_t kFirstWrite = 4096;

void require(bool holds, std::string_view otherwise) {
  if (!holds) throw std::runtime_error(std::string(otherwise));
}

// A text in which a serial number replaces the end of the uid, unless the text is constant.
class Numbered {
 public:
  Numbered(std::string text, std::string_view uid, bool constant = false)
      : text_(std::move(text)),
        start_(constant ? std::string::npos : text_.find(uid)),
        offset_(uid.size() - kSerialDigits) {}

  std::string_view with(uint64_t serial) {
    if (start_ != std::string::npos) fmt::format_to(&text_[start_ + offset_], "{:012x}", serial);
    return text_;
  }

 private:
  std::string text_;
  size_t start_;
  size_t offset_;
};

// With the headers that the API server sends.
std::string http_request(Json job) {
  const std::string_view review = job["review"].text();
  return fmt::format(
      "POST {}?timeout=10s HTTP/1.1\r\nHost: 127.0.0.1:{}\r\n"
      "User-Agent: kube-apiserver-admission\r\nContent-Length: {}\r\n"
      "Accept: application/json, */*\r\nContent-Type: application/json\r\n"
      "Accept-Encoding: gzip\r\n\r\n{}",
      job["path"].text(), job["port"].integer().value(), review.size(), review);
}

double cpu_seconds(pid_t process) {
  clockid_t clock{};
  timespec used{};
  require(clock_getcpuclockid(process, &clock) == 0 && clock_gettime(clock, &used) == 0,
          "the server's process has ended");
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

class Load {
 public:
  explicit Load(Json job)
      : request_(http_request(job), job["uid"].text()),
        answer_(job["answer"].string(), job["uid"].text(), job["constant"].flag()),
        tls_(SSL_CTX_new(TLS_client_method()), SSL_CTX_free),
        callers_(static_cast<size_t>(job["connections"].integer().value())) {
    // Go's first choice where the processor has AES instructions.
    SSL_CTX_set_ciphersuites(tls_.get(), "TLS_AES_128_GCM_SHA256");
    SSL_CTX_set_read_ahead(tls_.get(), 1);
    for (Caller& caller : callers_) {
      open(caller, static_cast<uint16_t>(job["port"].integer().value()));
      send(caller);
      receive(caller);
    }
  }

  // Keeps a request in flight on every connection. Gives the seconds that each one took.
  std::vector<double> run(Clock::time_point end, size_t most) {
    std::vector<double> latencies;
    for (Caller& caller : callers_) send(caller);
    std::vector<epoll_event> ready(callers_.size());
    for (size_t sent = callers_.size(); latencies.size() < sent;) {
      const int count = epoll_wait(poller_, ready.data(), static_cast<int>(ready.size()), 60'000);
      require(count > 0, "no answer for a minute");
      for (int i = 0; i < count; ++i) {
        Caller& caller = *static_cast<Caller*>(ready[i].data.ptr);
        receive(caller);
        const auto now = Clock::now();
        latencies.push_back(Seconds(now - caller.sent).count());
        if (now >= end || sent >= most) continue;
        send(caller);
        ++sent;
      }
    }
    return latencies;
  }

 private:
  struct Caller {
    std::unique_ptr<BIO, void (*)(BIO*)> connection{nullptr, BIO_free_all};
    uint64_t serial = 0;
    Clock::time_point sent;
  };

  void open(Caller& caller, uint16_t port) {
    BIO* connection = BIO_new_ssl_connect(tls_.get());
    caller.connection.reset(connection);
    BIO_set_conn_hostname(connection, fmt::format("127.0.0.1:{}", port).c_str());
    BIO_set_conn_mode(connection, BIO_SOCK_NODELAY);
    require(BIO_do_handshake(connection) == 1, "cannot connect");
    epoll_event interest{EPOLLIN, {.ptr = &caller}};
    const auto handle = static_cast<int>(BIO_get_fd(connection, nullptr));
    require(epoll_ctl(poller_, EPOLL_CTL_ADD, handle, &interest) == 0, "cannot poll");
  }

  void send(Caller& caller) {
    caller.serial = ++serial_;
    const std::string_view request = request_.with(caller.serial);
    const size_t first = std::min(request.size(), kFirstWrite);
    caller.sent = Clock::now();
    for (const std::string_view part : {request.substr(0, first), request.substr(first)}) {
      size_t sent = 0;
      require(part.empty() ||
                  BIO_write_ex(caller.connection.get(), part.data(), part.size(), &sent) == 1,
              "the server hung up");
    }
  }

  void receive(Caller& caller) {
    const std::string_view expected = answer_.with(caller.serial);
    received_.clear();
    for (size_t body = std::string::npos;;) {
      const int size =
          BIO_read(caller.connection.get(), block_.data(), static_cast<int>(block_.size()));
      require(size > 0, "the server hung up");
      received_.append(block_.data(), static_cast<size_t>(size));
      if (body == std::string::npos) body = received_.find("\r\n\r\n");
      if (body == std::string::npos) continue;
      const auto so_far = std::string_view(received_).substr(body + 4);
      if (!received_.starts_with("HTTP/1.1 200 ") || !expected.starts_with(so_far)) {
        throw std::runtime_error(fmt::format("expected {}\nbut got {}", expected, received_));
      }
      if (so_far.size() == expected.size()) return;
    }
  }

  Numbered request_;
  Numbered answer_;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> tls_;
  std::vector<Caller> callers_;
  int poller_ = epoll_create1(0);
  uint64_t serial_ = 0;
  std::array<char, 16384> block_{};
  std::string received_;
};

void measure(Json job) {
  Load load(job);
  const auto server = static_cast<pid_t>(job["pid"].integer().value());
  const auto started = Clock::now();
  const double cpu_before = cpu_seconds(server);
  auto latencies = load.run(started + job["milliseconds"].integer().value() * 1ms,
                            static_cast<size_t>(job["reviews"].integer().value()));
  const double cpu = cpu_seconds(server) - cpu_before;
  const Seconds elapsed = Clock::now() - started;
  std::ranges::sort(latencies);
  const size_t count = latencies.size();
  fmt::print(R"({{"reviews":{},"seconds":{},"cpu":{},"p50":{},"p99":{}}})", count, elapsed.count(),
             cpu, latencies[count / 2], latencies[count * 99 / 100]);
}

}  // namespace
}  // namespace reprieve

int main() {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    reprieve::measure(reprieve::JsonParser().parse(reprieve::read_file("-", size_t{64} << 20U)));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "bench_load: " << error.what() << '\n';
    return 1;
  }
}
