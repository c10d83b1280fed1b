// Has cpp-httplib serve the requests of one connection.

#include <fmt/format.h>
#include <strings.h>

#include <chrono>
#include <limits>

#include "base/json.h"
#include "server/http/connection.h"

namespace reprieve {
namespace {

using httplib::Request;
using httplib::Response;

struct HttpRefusal {
  int status;
  const char* reason;  // The metric's label.
  std::string why;
  const char* allowed_method = nullptr;
};

void send(HttpResponse answer, Response& response) {
  response.status = answer.status;
  response.body = std::move(answer.body);
  response.set_header("Content-Type", answer.content_type);
}

bool same_word(const std::string& text, const char* word) {
  return strcasecmp(text.c_str(), word) == 0;
}

std::optional<size_t> stated_length(const Request& request) {
  const int64_t length = canonical_integer(request.get_header_value("Content-Length")).value_or(-1);
  return length < 0 ? std::nullopt : std::optional<size_t>(length);
}

// The size with each \u escape counted as one byte.
size_t unescaped_size(std::string_view body) {
  size_t size = body.size();
  for (size_t at = body.find('\\'); at != std::string::npos;) {
    const bool is_long = at + 6 <= body.size() && body[at + 1] == 'u';
    if (is_long) size -= 5;
    at = body.find('\\', at + (is_long ? 6 : 2));
  }
  return size;
}

HttpRefusal too_large(const HttpLimits& limits) {
  return {413, "body-too-large",
          fmt::format("the body is larger than {} bytes", limits.body_bytes)};
}

HttpRefusal head_too_large(const HttpLimits& limits) {
  return {431, "headers-too-large",
          fmt::format("the headers are more than {} bytes", limits.header_bytes)};
}

std::optional<HttpRefusal> refusal_of_body(const Request& request, const HttpLimits& limits) {
  const std::string type = request.get_header_value("Content-Type");
  if (!same_word(type.substr(0, type.find_first_of("; ")), "application/json"))
    return HttpRefusal{415, "content-type", "the Content-Type must be application/json"};
  // The API server never compresses a review, so nothing need ever be inflated.
  const std::string encoding = request.get_header_value("Content-Encoding");
  if (!encoding.empty() && !same_word(encoding, "identity"))
    return HttpRefusal{415, "compressed", "the body must not be compressed"};
  // The library would keep the trailers that are announced.
  size_t framings = 0;
  for (const char* name : {"Content-Length", "Transfer-Encoding", "Trailer"})
    framings += request.get_header_value_count(name);
  const auto length = stated_length(request);
  if (framings != 1 ||
      !(length || same_word(request.get_header_value("Transfer-Encoding"), "chunked"))) {
    return HttpRefusal{411, "framing",
                       "send one valid Content-Length, or a chunked body with no Trailer header"};
  }
  if (length > limits.escaped_body_bytes) return too_large(limits);
  return std::nullopt;
}

std::optional<HttpRefusal> refusal_of_head(const Request& request, const HttpService& service) {
  size_t header_bytes = 0;
  for (const auto& [name, value] : request.headers) header_bytes += name.size() + value.size();
  if (header_bytes > service.limits.header_bytes) return head_too_large(service.limits);
  if (service.post.contains(request.path)) {
    if (request.method == "POST") return refusal_of_body(request, service.limits);
    return HttpRefusal{405, "method", "use POST", "POST"};
  }
  if (!service.get.contains(request.path)) return HttpRefusal{404, "not-found", "no such path"};
  if (request.method == "GET" || request.method == "HEAD") return std::nullopt;
  return HttpRefusal{405, "method", "use GET", "GET"};
}

// The library does not tell a handler which connection it serves, so each has its own Server.
class HttpSession final : httplib::Server {
 public:
  HttpSession(Connection& connection, const HttpService& service, Pool<>& large_bodies)
      : connection_(connection), service_(service), large_bodies_(large_bodies) {
    // These two only go into the header Keep-Alive.
    set_keep_alive_max_count(std::numeric_limits<int>::max());
    set_keep_alive_timeout(std::chrono::ceil<std::chrono::seconds>(service_.limits.idle).count());
    set_payload_max_length(service_.limits.escaped_body_bytes);
    set_pre_routing_handler(
        [this](const Request& request, Response& response) { return screen(request, response); });
    for (const auto& route : service_.post) {
      Post(route.first, [this, &route](const Request& request, Response& response,
                                       const httplib::ContentReader& read) {
        post(route.second, request, response, read);
      });
    }
    // The exception's text is not for the client.
    set_exception_handler([this](const Request&, Response& response, const std::exception_ptr&) {
      refuse({500, "internal", "internal error"}, response);
    });
    set_error_handler(HandlerWithResponse([this](const Request&, Response& response) {
      if (!response.body.empty()) return HandlerResponse::Unhandled;
      refuse(explain(response.status), response);
      return HandlerResponse::Handled;
    }));
    set_post_routing_handler([this](const Request&, Response& response) {
      if (!ends_with(response)) return;
      connection_.stop_reading();
      response.headers.erase("Keep-Alive");
      if (!response.has_header("Connection")) response.set_header("Connection", "close");
    });
  }

  void serve() {
    bool is_over = !connection_.shake_hands();
    while (!is_over && connection_.await_request()) {
#ifdef CPPHTTPLIB_VERSION_NUM
      const bool answered = process_request(connection_, {}, 0, {}, 0, false, is_over, nullptr);
#else  // Debian 12's version.
      const bool answered = process_request(connection_, false, is_over, nullptr);
#endif
      is_over = is_over || !answered || !connection_.reads();
    }
    connection_.hang_up();
  }

 private:
  // A GET is answered here too, since the library would first read any body that came with it.
  HandlerResponse screen(const Request& request, Response& response) {
    if (const auto refusal = refusal_of_head(request, service_)) {
      refuse(*refusal, response);
    } else if (request.method == "POST") {
      return HandlerResponse::Unhandled;
    } else {
      send(service_.get.at(request.path)({.deadline = connection_.deadline()}), response);
    }
    return HandlerResponse::Handled;
  }

  void post(const HttpHandler& handler, const Request& request, Response& response,
            const httplib::ContentReader& read) {
    const HttpLimits& limits = service_.limits;
    // A second early, so that there is time to send a 503.
    const auto deadline = connection_.deadline() - std::chrono::seconds(1);
    const size_t largest = stated_length(request).value_or(limits.body_bytes);
    // A place is taken only once the bytes have come, so a mere Content-Length costs nothing.
    Pool<>::Loan place;
    std::string body;
    body.reserve(largest + JsonParser::kPadding);  // Pages that are never written take no memory.
    std::optional<HttpRefusal> refusal;
    connection_.body_grew();
    const bool whole = read([&](const char* bytes, size_t size) {
      connection_.body_grew();
      const bool is_large = body.size() + size > limits.small_body_bytes;
      if (is_large && !place) place = large_bodies_.take(deadline);
      if (size > largest - body.size()) {
        refusal = too_large(limits);
      } else if (is_large && !place) {
        refusal = {503, "busy", "too many large reviews at once"};
      } else {
        body.append(bytes, size);
      }
      return !refusal;
    });
    if (body.size() > limits.body_bytes && unescaped_size(body) > limits.body_bytes)
      refusal = too_large(limits);
    if (refusal) return refuse(*refusal, response);
    if (!whole) return refuse(explain(400), response);
    send(handler({body, request.get_param_value("timeout"), deadline}), response);
  }

  // With no TLS a connection may give way at any time, so it carries only one request.
  bool ends_with(const Response& response) const {
    return service_.sheds() || !service_.tls || response.status >= 400 ||
           response.has_header("Connection") || connection_.age() > service_.limits.lifetime;
  }

  // The library gives no reason for what it refuses by itself.
  HttpRefusal explain(int status) const {
    if (connection_.is_over_allowance()) return head_too_large(service_.limits);
    if (status == 414) {
      return {status, "headers-too-large",
              fmt::format("the path and query are longer than {} bytes",
                          CPPHTTPLIB_REQUEST_URI_MAX_LENGTH)};
    }
    return {status, "malformed",
            fmt::format("the request is not valid HTTP/1.1, or has more than {} headers or a line "
                        "longer than {} bytes",
                        CPPHTTPLIB_HEADER_MAX_COUNT, CPPHTTPLIB_MAX_LINE_LENGTH)};
  }

  void refuse(const HttpRefusal& refusal, Response& response) {
    // A request that ran out of time has been counted already.
    if (connection_.reads()) service_.refused(refusal.reason);
    if (refusal.allowed_method != nullptr) response.set_header("Allow", refusal.allowed_method);
    send({refusal.status, refusal.why + '\n'}, response);
  }

  Connection& connection_;
  const HttpService& service_;
  Pool<>& large_bodies_;
};

}  // namespace

void serve_requests(Connection& connection, const HttpService& service, Pool<>& large_bodies) {
  HttpSession(connection, service, large_bodies).serve();
}

}  // namespace reprieve
