#include "kube/client/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/json.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

std::string failure_message(int status, const std::string& body) {
  // Proxies answer in HTML or plain text.
  std::string message =
      if_readable([&] { return printable(JsonDocument(body)["message"].text()); }).value_or("");
  if (message.empty()) message = fmt::format("HTTP {}: {}", status, printable(trimmed(body), 200));
  return status == 401 ? "the API server refused the credentials: " + message : message;
}

std::string unreachable_message(const ClusterConfig& config, std::string_view cause) {
  return fmt::format("cannot reach the API server at {}{}: {}", config.server.host_and_port(),
                     config.proxy ? " through the proxy " + config.proxy->host_and_port() : "",
                     cause);
}

// --request-timeout replaces the usual timeout, and can only shorten any other. Watches ignore it.
Clock::duration time_for(const Call& call, const ClusterConfig& config) {
  if (!config.request_timeout || call.accepted) return call.timeout;
  const Clock::duration chosen = *config.request_timeout;
  return call.timeout == kUsualTimeout ? chosen : std::min(call.timeout, chosen);
}

}  // namespace

void ServerClock::note(Time date, Clock::time_point asked, Clock::time_point answered) {
  if (date < 0 || date > kMaxSeconds / 2) return;  // It would overflow as nanoseconds.
  const Clock::duration least = std::chrono::seconds(date) - answered.time_since_epoch();
  const Clock::duration most = std::chrono::seconds(date + 1) - asked.time_since_epoch();
  const std::lock_guard lock(mutex_);
  // A clock was set or has drifted, this machine has slept, or another API server answers.
  const bool contradicts = least > most_ || most < least_;
  least_ = contradicts ? least : std::max(least_, least);
  most_ = contradicts ? most : std::min(most_, most);
}

Time ServerClock::at(Clock::time_point moment, Wall wall) const {
  Clock::duration offset = wall.time_since_epoch() - moment.time_since_epoch();
  const std::lock_guard lock(mutex_);
  if (offset < least_ || offset > most_) offset = least_ + (most_ - least_) / 2;
  return std::chrono::floor<std::chrono::seconds>(moment.time_since_epoch() + offset).count();
}

Answer Client::send(const Call& call) {
  auto login = credentials_.current();  // A login may be slow, and does not use up the time.
  auto deadline = Clock::now() + time_for(call, config_);
  bool renewed = false;
  for (int failures = 0;;) {
    ApiReply reply = attempt(call, *login, deadline);
    const int status = reply.status;
    if (status >= 200 && status < 300) return std::move(reply.answer);
    const auto refused = Clock::now();
    if (status == 401 && !std::exchange(renewed, true) && credentials_.renew(login)) {
      login = credentials_.current();
      deadline += Clock::now() - refused;
      continue;
    }
    std::optional<Clock::duration> pause;
    const bool busy = status == 429 || (status >= 500 && reply.retry_after);
    const bool unavailable = status == 0 || (status >= 502 && status <= 504);
    if (busy) {
      pause = std::max<Clock::duration>(
          1s * std::clamp<int64_t>(reply.retry_after.value_or(1), 0, 3600), 50ms);
    } else if (unavailable && ++failures < call.attempts) {
      pause = 125ms * (1U << static_cast<unsigned>(failures));
    }
    if (pause && !reply.final && (!busy || call.waits_if_busy) &&
        Clock::now() + *pause < deadline && sleep_for(*pause, call.stop)) {
      continue;
    }
    const std::string& body = reply.answer.body;
    if (status == 0) throw ApiError(0, unreachable_message(config_, body));
    throw ApiError(status, failure_message(status, body), body, busy ? *pause : 0s);
  }
}

}  // namespace reprieve
