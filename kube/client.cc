#include "kube/client.h"

#include <fmt/core.h>

#include <ctime>
#include <iomanip>
#include <utility>

#include "kube/http_stream.h"
#include "kube/json.h"
#include "kube/proxy.h"
#include "policy/toleration.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostIdleConnections = 64;
constexpr size_t kLargestAnswer = size_t{1} << 30U;

// The library's HTTP without its sockets.
class HttpExchange : public httplib::ClientImpl {
 public:
  explicit HttpExchange(const Url& server) : ClientImpl(server.host, server.port) {
    set_url_encode(false);
  }
  using ClientImpl::process_request;
};

httplib::Request request_for(const Call& call, const ClusterConfig& config,
                             const Identity& identity) {
  httplib::Request request;
  request.method = call.method;
  request.path = config.server.path + call.path;
  request.body = call.body;
  request.headers = {{"Host", config.server.authority()},
                     {"Accept", "application/json"},
                     {"User-Agent", "reprieve/" REPRIEVE_VERSION}};
  if (!call.receive) request.set_header("Accept-Encoding", "gzip");
  if (!call.body.empty()) request.set_header("Content-Type", std::string(call.content_type));
  if (!identity.token.empty()) request.set_header("Authorization", "Bearer " + identity.token);
  if (!config.impersonate.empty())
    request.set_header("Impersonate-User", printable(config.impersonate));
  for (const auto& group : config.impersonate_groups)
    request.set_header("Impersonate-Group", printable(group));
  return request;
}

std::string failure_message(int status, const std::string& body) {
  try {
    JsonParser parser;
    const std::string_view message = parser.parse(body)["message"].text();
    if (!message.empty()) return printable(message);
  } catch (const InputError&) {
    // Proxies answer in HTML or plain text.
  }
  return fmt::format("HTTP {}: {}", status, printable(body, 200));
}

// The text of `299 - "text"`.
std::string warning_text(const std::string& header) {
  std::string text;
  std::istringstream(header.substr(std::min(header.find('"'), header.size()))) >> std::quoted(text);
  return printable(text);
}

// A Date has whole seconds and takes time to arrive, so a small difference means nothing.
std::optional<Time> clock_offset(const std::string& date) {
  std::tm parts{};
  if (strptime(date.c_str(), "%a, %d %b %Y %H:%M:%S", &parts) == nullptr) return std::nullopt;
  const Time offset = timegm(&parts) - std::time(nullptr);
  return std::abs(offset) > 2 ? offset : 0;
}

}  // namespace

struct Client::Attempt {
  int status = 0;  // 0 if the network failed; `answer.body` then says how.
  Answer answer;
  bool reused = false;
  bool delivered = false;  // Some of the body has gone to the caller.
  std::optional<int64_t> retry_after;
};

std::unique_ptr<Connection> Client::take_idle(const Identity& identity) {
  const std::lock_guard lock(mutex_);
  // Load balancers drop quiet connections without a word.
  std::erase_if(idle_, [&](const Pooled& each) {
    return each.tls != identity.tls || Clock::now() - each.idle_since > 30s;
  });
  if (idle_.empty()) return nullptr;
  auto connection = std::move(idle_.back().connection);
  idle_.pop_back();
  return connection;
}

Client::Attempt Client::attempt(const Call& call, const Identity& identity,
                                Clock::time_point deadline, bool may_reuse) {
  auto connection = may_reuse ? take_idle(identity) : nullptr;
  Attempt result{.reused = connection != nullptr};
  httplib::Response response;
  bool complete = false;
  try {
    const Url& first_hop = config_.proxy ? *config_.proxy : config_.server;
    if (!connection) connection = Connection::dial(first_hop.host, first_hop.port, deadline);
    const std::stop_callback on_stop(call.stop, [&] { connection->interrupt(); });
    if (!result.reused) {
      connection->set_deadline(std::min(deadline, Clock::now() + 15s));
      if (config_.proxy) open_tunnel(*connection, *config_.proxy, config_.server);
      const std::string& name =
          config_.tls_server_name.empty() ? config_.server.host : config_.tls_server_name;
      if (config_.server.scheme == "https") connection->connect_tls(identity.tls.get(), name);
    }
    connection->set_deadline(deadline);

    HttpStream stream(*connection);
    httplib::Request request = request_for(call, config_, identity);
    request.response_handler = [&](const httplib::Response& head) {
      if (const auto offset = clock_offset(head.get_header_value("Date"))) clock_offset_ = *offset;
      if (call.accepted && head.status == 200) call.accepted();
      return true;
    };
    bool hung_up = false;
    request.content_receiver = [&](const char* data, size_t size, uint64_t, uint64_t) {
      if (!call.receive || response.status != 200) {
        return result.answer.body.append(data, size).size() <= kLargestAnswer;
      }
      result.delivered = true;
      hung_up = !call.receive({data, size});
      return !hung_up;
    };
    auto error = httplib::Error::Success;
    complete =
        HttpExchange(config_.server).process_request(stream, request, response, false, error);
    if (!complete && !hung_up) {
      throw NetworkError(connection->expired() ? "it did not answer in time"
                                               : "the connection broke");
    }
  } catch (const NetworkError& error) {
    result.answer.body = error.what();
    return result;
  }
  result.status = response.status;
  result.retry_after = canonical_integer(response.get_header_value("Retry-After"));
  for (size_t i = 0; i < response.get_header_value_count("Warning"); ++i) {
    result.answer.warnings.push_back(warning_text(response.get_header_value("Warning", i)));
  }
  const std::lock_guard lock(mutex_);
  if (complete && !call.stop.stop_requested() &&
      response.get_header_value("Connection") != "close" && idle_.size() < kMostIdleConnections) {
    idle_.push_back({std::move(connection), identity.tls, Clock::now()});
  }
  return result;
}

Answer Client::send_with_retries(const Call& call) {
  auto identity = credentials_.current();  // A login may be slow, and does not use up the time.
  const auto deadline = Clock::now() + call.timeout;
  bool renewed = false;
  bool may_reuse = true;
  for (int failures = 0;;) {
    Attempt result = attempt(call, *identity, deadline, may_reuse);
    if (result.status >= 200 && result.status < 300) return std::move(result.answer);
    if (result.status == 401 && !std::exchange(renewed, true) && credentials_.renew(identity)) {
      identity = credentials_.current();
      continue;
    }
    std::optional<Clock::duration> pause;
    const bool unavailable = result.status == 0 || (result.status >= 502 && result.status <= 504);
    if (result.status == 429 || (result.status >= 500 && result.retry_after)) {
      pause = std::max<Clock::duration>(
          1s * std::clamp<int64_t>(result.retry_after.value_or(1), 0, 3600), 50ms);
    } else if (result.status == 0 && result.reused) {
      may_reuse = false;  // The server may have closed it while it was idle.
      pause = 0s;
    } else if (unavailable && ++failures < call.attempts) {
      pause = 125ms * (1U << static_cast<unsigned>(failures));
    }
    if (pause && !result.delivered && Clock::now() + *pause < deadline &&
        sleep_for(*pause, call.stop)) {
      continue;
    }
    const std::string& body = result.answer.body;
    if (result.status != 0)
      throw ApiError(result.status, failure_message(result.status, body), body);
    throw ApiError(
        0, fmt::format("cannot reach the API server at {}: {}", config_.server.authority(), body));
  }
}

Answer Client::send(const Call& call) {
  try {
    return send_with_retries(call);
  } catch (const InputError& error) {
    throw ApiError(401, error.what());
  }
}

std::optional<std::string> Client::find(const Call& call) {
  try {
    return send(call).body;
  } catch (const ApiError& error) {
    if (error.status() == 404) return std::nullopt;
    throw;
  }
}

void Client::create_empty(const std::string& path, std::string_view api_version,
                          std::string_view kind, std::string_view name,
                          const std::stop_token& stop) {
  send({.path = with_query(path, {{"fieldManager", "reprieve-create"}}),
        .method = "PATCH",
        .body = fmt::format(R"({{"apiVersion":"{}","kind":"{}","metadata":{{"name":{}}}}})",
                            api_version, kind, json_string(name)),
        .content_type = "application/apply-patch+yaml",
        .timeout = 5s,
        .stop = stop});
}

Time Client::now() const {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()) + clock_offset_;
}

}  // namespace reprieve
