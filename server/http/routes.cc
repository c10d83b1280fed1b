#include "server/http/routes.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <strings.h>

#include <optional>

#include "base/text.h"
#include "server/http/peer.h"

namespace reprieve {
namespace {

using httplib::Request;
using httplib::Response;
using Handling = httplib::Server::HandlerResponse;

struct HttpRefusal {
  int status;
  const char* reason;  // The metric's label.
  std::string why;
  const char* allowed_method = nullptr;
};

HttpRefusal too_large(const HttpLimits& limits) {
  return {413, "body-too-large",
          fmt::format("the body is larger than {} bytes", limits.body_bytes)};
}

HttpRefusal head_too_large(const HttpLimits& limits) {
  return {431, "headers-too-large",
          fmt::format("the headers are more than {} bytes", limits.header_bytes)};
}

// For what the library has refused by itself, which it does with no word of why.
HttpRefusal explain(int status, const Peer& peer) {
  if (peer.is_over_allowance()) return head_too_large(peer.service().limits);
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

void send(HttpResponse answer, Response& response) {
  response.status = answer.status;
  response.body = std::move(answer.body);
  response.set_header("Content-Type", answer.content_type);
}

void refuse(const HttpRefusal& refusal, Response& response) {
  const Peer& peer = Peer::current();
  if (peer.takes_requests()) peer.service().refused(refusal.reason);
  if (refusal.allowed_method != nullptr) response.set_header("Allow", refusal.allowed_method);
  send({refusal.status, refusal.why + '\n'}, response);
}

bool same_word(const std::string& text, const char* word) {
  return strcasecmp(text.c_str(), word) == 0;
}

std::optional<size_t> stated_length(const Request& request) {
  const int64_t length = canonical_integer(request.get_header_value("Content-Length")).value_or(-1);
  return length < 0 ? std::nullopt : std::optional<size_t>(length);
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

// Pages are answered here too, since the library would first read a body that came with a GET.
Handling screen(const Request& request, Response& response) {
  Peer& peer = Peer::current();
  peer.begin_request();
  if (!peer.takes_requests()) return Handling::Handled;
  if (const auto refusal = refusal_of_head(request, peer.service())) {
    refuse(*refusal, response);
  } else if (request.method == "POST") {
    return Handling::Unhandled;
  } else {
    send(peer.service().get.at(request.path)({.deadline = peer.deadline()}), response);
  }
  return Handling::Handled;
}

void post(const HttpHandler& handler, HttpBody::Budget& bodies, const Request& request,
          Response& response, const httplib::ContentReader& read) {
  Peer& peer = Peer::current();
  const HttpLimits& limits = peer.service().limits;
  // Early enough to say that it waited in vain.
  const auto deadline = peer.deadline() - std::chrono::seconds(1);
  const size_t largest = stated_length(request).value_or(limits.body_bytes);
  HttpBody body(bodies, largest, deadline);
  std::optional<HttpRefusal> refusal;
  const bool whole = read([&](const char* bytes, size_t size) {
    peer.body_grew();
    if (size > largest - body.text().size()) {
      refusal = too_large(limits);
    } else if (!body.append({bytes, size})) {
      refusal = {503, "busy", "too many large reviews at once"};
    }
    return !refusal;
  });
  if (body.text().size() > limits.body_bytes && body.unescaped_size() > limits.body_bytes)
    refusal = too_large(limits);
  if (refusal) return refuse(*refusal, response);
  if (!whole) return refuse(explain(400, peer), response);
  send(handler({body.text(), request.get_param_value("timeout"), deadline}), response);
}

void before_answer(Response& response, bool draining) {
  Peer& peer = Peer::current();
  // After its last answer the library would take what is left of a request for further ones.
  if (!peer.takes_requests()) return peer.hang_up();
  const HttpService& service = peer.service();
  const bool sends_away = draining || service.sheds() || peer.age() > service.limits.lifetime;
  if (sends_away && !response.has_header("Connection")) {
    response.headers.erase("Keep-Alive");
    response.set_header("Connection", "close");
  }
  peer.answered(response.has_header("Connection"));
  // OpenSSL would take an error that a handler's own use of TLS has left for this session's.
  if (ERR_peek_error() != 0) ERR_clear_error();
}

}  // namespace

void add_routes(httplib::Server& server, const HttpService& service, HttpBody::Budget& bodies,
                const std::atomic<bool>& draining) {
  server.set_pre_routing_handler(screen);
  for (const auto& route : service.post) {
    server.Post(route.first, [&](const Request& request, Response& response,
                                 const httplib::ContentReader& read) {
      post(route.second, bodies, request, response, read);
    });
  }
  // The exception's text is not for the client.
  server.set_exception_handler([](const Request&, Response& response, const std::exception_ptr&) {
    refuse({500, "internal", "internal error"}, response);
  });
  server.set_error_handler(
      httplib::Server::HandlerWithResponse([](const Request&, Response& response) {
        if (!response.body.empty()) return Handling::Unhandled;
        refuse(explain(response.status, Peer::current()), response);
        return Handling::Handled;
      }));
  server.set_post_routing_handler(
      [&](const Request&, Response& response) { before_answer(response, draining); });
}

}  // namespace reprieve
