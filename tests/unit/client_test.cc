// The client on a loopback socket, its errors and its clock.
#include "kube/client/client.h"

#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <unistd.h>

#include <random>
#include <thread>

namespace reprieve {

using namespace std::chrono_literals;

TEST_CASE("a request that is never answered ends at its stop, or when its time is up") {
  // The kernel accepts the connection, and nobody reads it.
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  REQUIRE(bind(listener, reinterpret_cast<sockaddr*>(&address), size) == 0);
  REQUIRE(listen(listener, 8) == 0);
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  for (const char* scheme : {"http", "https"}) {
    Client client(
        {.server = parse_address("127.0.0.1:" + std::to_string(ntohs(address.sin_port)), scheme),
         .insecure = true});
    CHECK_THROWS_WITH_AS(client.send({.path = "/", .timeout = 50ms}),
                         doctest::Contains("did not answer in time"), ApiError);
    std::stop_source source;
    const std::jthread stopper([&] {
      std::this_thread::sleep_for(50ms);
      source.request_stop();
    });
    const auto started = Clock::now();
    CHECK_THROWS_WITH_AS(client.send({.path = "/", .stop = source.get_token()}),
                         doctest::Contains("was stopped"), ApiError);
    CHECK(Clock::now() - started < 10s);
  }
  close(listener);
}

TEST_CASE("an error has its Status's causes") {
  const ApiError error(429, "", R"({"reason":"TooManyRequests","details":{"causes":[
      {"reason":"DisruptionBudget","message":"needs 2","field":"f"}]}})");
  CHECK(error.cause("DisruptionBudget") == "needs 2");
  CHECK_FALSE(error.cause("Other"));
  CHECK_FALSE(ApiError(502, "", "<html>").cause("DisruptionBudget"));
}

TEST_CASE("Date headers give the server's clock to a fraction of a second, and follow a step") {
  constexpr auto kEpoch = 1'800'000'000s;
  std::mt19937 random(9);
  ServerClock clock;
  Clock::time_point moment(1h);
  const auto wall = [&] { return ServerClock::Wall(moment.time_since_epoch() + kEpoch); };
  CHECK(clock.at(moment, wall()) == std::chrono::seconds(kEpoch + 1h).count());
  for (const std::chrono::milliseconds ahead : {0ms, 1500ms, -1200ms, 400ms, -300'000ms}) {
    CAPTURE(ahead.count());
    const auto server = [&](Clock::duration later) {
      return std::chrono::floor<std::chrono::seconds>(wall().time_since_epoch() + ahead + later)
          .count();
    };
    for (int i = 0; i < 200; ++i) {
      moment += 1ms * (50 + random() % 1000);
      clock.note(server(0s), moment - 10ms, moment + 10ms);
      const Time said = clock.at(moment, wall());
      const Clock::duration error = ahead == 0s ? 0ms : i < 150 ? 1020ms : 50ms;
      REQUIRE(said >= server(-error));
      REQUIRE(said <= server(error));
    }
  }
}

}  // namespace reprieve
