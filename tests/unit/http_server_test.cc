// What the real limits are too long or too large to show. tests/pressure has the rest.
#include <doctest/doctest.h>
#include <openssl/ssl.h>

#include <csignal>
#include <future>

#include "certs/x509.h"
#include "server/http/server.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

class HttpCaller {
 public:
  explicit HttpCaller(const HttpServer& server) {
    BIO_set_conn_hostname(connection_.get(), server.address().c_str());
    REQUIRE(BIO_do_handshake(connection_.get()) == 1);
  }

  void send(const std::string& body) {
    const std::string request =
        "POST /echo HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: " +
        std::to_string(body.size()) + "\r\n\r\n" + body;
    REQUIRE(BIO_puts(connection_.get(), request.c_str()) > 0);
  }
  // The status and a body of one line.
  std::string receive() {
    std::string text;
    char byte = 0;
    while ((text.find("\r\n\r\n") == std::string::npos || text.ends_with("\r\n") || byte != '\n') &&
           BIO_read(connection_.get(), &byte, 1) == 1) {
      text += byte;
    }
    return text.substr(9, 4) + text.substr(text.find("\r\n\r\n") + 4);
  }
  std::string ask(const std::string& body) {
    send(body);
    return receive();
  }
  bool closed_by_server() {
    char byte = 0;
    return BIO_read(connection_.get(), &byte, 1) <= 0;
  }

 private:
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> tls_{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  std::unique_ptr<BIO, void (*)(BIO*)> connection_{BIO_new_ssl_connect(tls_.get()), BIO_free_all};
};

HttpService echo_service(const std::function<void(const std::string&)>& on_body) {
  std::signal(SIGPIPE, SIG_IGN);
  const auto tls = make_server_context(make_serving_pair(nullptr, {"localhost"}, {0, 1}), "");
  return {.post = {{"/echo",
                    [on_body](const HttpRequest& request) {
                      const std::string body(request.body.begin(), request.body.end());
                      on_body(body);
                      return HttpResponse{200, body + '\n'};
                    }}},
          .tls = [tls] { return std::shared_ptr(tls); }};
}

// Its handler stays in the request with that body until it is released.
struct HeldHandler {
  HttpService service(const std::string& held) {
    return echo_service([this, held](const std::string& body) {
      if (body != held) return;
      entered.set_value();
      released.get_future().wait();
    });
  }

  std::promise<void> entered;
  std::promise<void> released;
};

TEST_CASE("an idle connection is closed, used or not") {
  HttpService service = echo_service([](const std::string&) {});
  service.limits.idle = 1s;
  const HttpServer server("127.0.0.1:0", service);
  HttpCaller unused(server);
  HttpCaller used(server);
  CHECK(used.ask("a") == "200 a\n");
  CHECK(used.closed_by_server());
  CHECK(unused.closed_by_server());
}

TEST_CASE("a connection gets one more answer, and is then closed") {
  HttpService service = echo_service([](const std::string&) {});
  service.limits.idle = 1h;
  SUBCASE("past its lifetime") { service.limits.lifetime = 0s; }
  SUBCASE("while the service sheds") {
    service.sheds = [] { return true; };
  }
  const HttpServer server("127.0.0.1:0", service);
  HttpCaller caller(server);
  CHECK(caller.ask("a") == "200 a\n");
  caller.send("b");
  CHECK(caller.closed_by_server());
}

TEST_CASE("a handler that throws gives a 500") {
  const HttpServer server("127.0.0.1:0", echo_service([](const std::string& body) {
                            if (body == "throw") throw std::bad_alloc();
                          }));
  CHECK(HttpCaller(server).ask("throw") == "500 internal error\n");
  CHECK(HttpCaller(server).ask("a") == "200 a\n");
}

TEST_CASE("a handler that waits") {
  HeldHandler handler;
  auto server = std::make_unique<HttpServer>("127.0.0.1:0", handler.service("wait"));
  std::jthread stopping;
  HttpCaller waiter(*server);
  waiter.send("wait");
  handler.entered.get_future().wait();
  HttpCaller other(*server);
  CHECK(other.ask("a") == "200 a\n");

  SUBCASE("holds up no other connection") { CHECK(other.ask("b") == "200 b\n"); }
  SUBCASE("is answered although the server stops") {
    stopping = std::jthread([&] { server.reset(); });
    CHECK(other.closed_by_server());
  }
  handler.released.set_value();
  CHECK(waiter.receive() == "200 wait\n");
}

TEST_CASE("at the limit, a new connection waits for a review, and an idle one gives way") {
  HeldHandler handler;
  HttpService service = handler.service("wait");
  service.limits.connections = 1;
  service.limits.quiet = 200ms;
  std::atomic<int> gave_way = 0;
  service.refused = [&](std::string_view reason) { gave_way += reason == "connections" ? 1 : 100; };
  const HttpServer server("127.0.0.1:0", service);
  HttpCaller first(server);
  first.send("wait");
  handler.entered.get_future().wait();
  auto second = std::async(std::launch::async, [&] { return HttpCaller(server).ask("b"); });
  CHECK(second.wait_for(500ms) == std::future_status::timeout);
  handler.released.set_value();
  CHECK(first.receive() == "200 wait\n");
  CHECK(second.get() == "200 b\n");
  CHECK(first.closed_by_server());
  CHECK(gave_way == 1);
}

TEST_CASE("large bodies take turns, and small ones do not wait for them") {
  HeldHandler handler;
  HttpService service = handler.service("large wait");
  service.limits.small_body_bytes = 5;
  service.limits.large_bodies = 1;
  service.limits.request = 3s;
  const HttpServer server("127.0.0.1:0", service);
  HttpCaller first(server);
  first.send("large wait");
  handler.entered.get_future().wait();
  CHECK(HttpCaller(server).ask("small") == "200 small\n");
  CHECK(HttpCaller(server).ask("larger") == "503 too many large reviews at once\n");
  handler.released.set_value();
  CHECK(first.receive() == "200 large wait\n");
  CHECK(HttpCaller(server).ask("larger") == "200 larger\n");
}

}  // namespace
}  // namespace reprieve
