// What the real limits are too long or too large to show. tests/pressure has the rest.
#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <fcntl.h>

#include <future>

#include "server/http/body.h"
#include "server/http/server.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

class HttpCaller {
 public:
  explicit HttpCaller(const HttpServer& server)
      : connection_(std::make_unique<Connection>(socket(AF_INET, SOCK_STREAM, 0))) {
    const int handle = connection_->descriptor();
    const sockaddr_in address{AF_INET, htons(server.port()), {htonl(INADDR_LOOPBACK)}};
    REQUIRE(connect(handle, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    REQUIRE(fcntl(handle, F_SETFL, O_NONBLOCK) == 0);
    connection_->set_deadline(Clock::now() + 60s);
  }

  void send(const std::string& body) {
    connection_->write("POST /echo HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: " +
                       std::to_string(body.size()) + "\r\n\r\n" + body);
    REQUIRE(connection_->flush());
  }
  // The status and a body of one line.
  std::string receive() {
    std::string text;
    char byte = 0;
    while ((text.find("\r\n\r\n") == std::string::npos || text.ends_with("\r\n") || byte != '\n') &&
           connection_->read(&byte, 1) == 1) {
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
    return connection_->read(&byte, 1) == 0;
  }

 private:
  std::unique_ptr<Connection> connection_;
};

HttpService echo_service(const std::function<void(const std::string&)>& on_body) {
  return {.post = {{"/echo", [on_body](const HttpRequest& request) {
                      on_body(std::string(request.body));
                      return HttpResponse{200, std::string(request.body) + '\n'};
                    }}}};
}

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

TEST_CASE("a handler that throws gives a 500, and the connection goes on") {
  const HttpServer server("127.0.0.1:0", echo_service([](const std::string& body) {
                            if (body == "throw") throw std::bad_alloc();
                          }));
  HttpCaller caller(server);
  CHECK(caller.ask("throw") == "500 internal error\n");
  CHECK(caller.ask("throw") == "500 internal error\n");
  CHECK(caller.ask("a") == "200 a\n");
}

TEST_CASE("a handler that waits holds up no other connection") {
  std::promise<void> entered;
  std::promise<void> released;
  const auto echo = [&](const HttpRequest& request) -> std::optional<HttpResponse> {
    if (request.body == "wait") {
      if (!request.may_wait) return std::nullopt;
      entered.set_value();
      released.get_future().wait();
    }
    return HttpResponse{200, std::string(request.body) + '\n'};
  };
  const HttpServer server("127.0.0.1:0", {.post = {{"/echo", echo}}});
  HttpCaller waiter(server);
  waiter.ask("a");
  waiter.send("wait");
  entered.get_future().wait();
  for (int lane = 0; lane < 4; ++lane) {
    HttpCaller other(server);
    CHECK(other.ask("a") == "200 a\n");
    CHECK(other.ask("b") == "200 b\n");
  }
  released.set_value();
  CHECK(waiter.receive() == "200 wait\n");
}

TEST_CASE("large bodies share a budget") {
  HttpBody::Budget budget(
      {.escaped_body_bytes = 100, .small_body_bytes = 10, .large_body_budget = 200});
  const auto at_once = Clock::now();
  const auto fits = [&](size_t size) {
    return HttpBody(budget, size, at_once).append(std::string(size, ' '));
  };
  std::optional<HttpBody> first(std::in_place, budget, 110, at_once);
  HttpBody second(budget, 110, at_once);

  SUBCASE("bodies that stall hold only what has come") {
    CHECK(first->append(std::string(11, ' ')));
    CHECK(second.append(std::string(11, ' ')));
    CHECK(fits(110));
  }
  SUBCASE("bodies that are part way when it runs out can finish") {
    CHECK(first->append(std::string(60, ' ')));
    CHECK(second.append(std::string(60, ' ')));
    CHECK(first->append(std::string(50, ' ')));
    CHECK(second.append(std::string(50, ' ')));
    CHECK_FALSE(fits(11));
    CHECK(fits(10));
    first.reset();
    CHECK(fits(11));
  }
}

}  // namespace
}  // namespace reprieve
