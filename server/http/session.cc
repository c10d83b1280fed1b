#include "server/http/session.h"

#include <limits>

#include "base/json.h"

namespace reprieve {
namespace {

using httplib::Request;
using httplib::Response;

void send(HttpResponse answer, Response& response) {
  response.status = answer.status;
  response.body = std::move(answer.body);
  response.set_header("Content-Type", answer.content_type);
}

}  // namespace

HttpSession::HttpSession(int socket, HttpShared& shared)
    : shared_(shared), connection_(socket, service_) {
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

// With no TLS a connection may give way at any time, so it carries only one request.
bool HttpSession::ends_with(const Response& response) const {
  return service_.sheds() || !service_.tls || shared_.draining || response.status >= 400 ||
         response.has_header("Connection") || connection_.age() > service_.limits.lifetime;
}

void HttpSession::serve() {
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

// Pages are answered here too, since the library would first read a body that came with a GET.
httplib::Server::HandlerResponse HttpSession::screen(const Request& request, Response& response) {
  if (const auto refusal = refusal_of_head(request, service_)) {
    refuse(*refusal, response);
  } else if (request.method == "POST") {
    return HandlerResponse::Unhandled;
  } else {
    send(service_.get.at(request.path)({.deadline = connection_.deadline()}), response);
  }
  return HandlerResponse::Handled;
}

void HttpSession::post(const HttpHandler& handler, const Request& request, Response& response,
                       const httplib::ContentReader& read) {
  const HttpLimits& limits = service_.limits;
  // Early enough to say that it waited in vain.
  const auto deadline = connection_.deadline() - std::chrono::seconds(1);
  const size_t largest = stated_length(request).value_or(limits.body_bytes);
  // It is taken only for bytes that have come, so a length that is merely announced costs nothing.
  Places::Place place;
  std::string body;
  body.reserve(largest + JsonParser::kPadding);  // Pages that are never written take no memory.
  std::optional<HttpRefusal> refusal;
  connection_.body_grew();
  const bool whole = read([&](const char* bytes, size_t size) {
    connection_.body_grew();
    const bool is_large = body.size() + size > limits.small_body_bytes;
    if (is_large && !place) place = shared_.large_bodies.take(deadline);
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

HttpRefusal HttpSession::explain(int status) const {
  return connection_.is_over_allowance() ? head_too_large(service_.limits) : explain_status(status);
}

void HttpSession::refuse(const HttpRefusal& refusal, Response& response) {
  // One that has run out of time has been counted.
  if (connection_.reads()) service_.refused(refusal.reason);
  if (refusal.allowed_method != nullptr) response.set_header("Allow", refusal.allowed_method);
  send({refusal.status, refusal.why + '\n'}, response);
}

}  // namespace reprieve
