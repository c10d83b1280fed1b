#include "server/http/refusals.h"

#include <fmt/format.h>
#include <strings.h>

#include "base/text.h"

namespace reprieve {
namespace {

using httplib::Request;

bool same_word(const std::string& text, const char* word) {
  return strcasecmp(text.c_str(), word) == 0;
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

}  // namespace

HttpRefusal too_large(const HttpLimits& limits) {
  return {413, "body-too-large",
          fmt::format("the body is larger than {} bytes", limits.body_bytes)};
}

HttpRefusal head_too_large(const HttpLimits& limits) {
  return {431, "headers-too-large",
          fmt::format("the headers are more than {} bytes", limits.header_bytes)};
}

HttpRefusal explain_status(int status) {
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

std::optional<size_t> stated_length(const Request& request) {
  const int64_t length = canonical_integer(request.get_header_value("Content-Length")).value_or(-1);
  return length < 0 ? std::nullopt : std::optional<size_t>(length);
}

size_t unescaped_size(std::string_view body) {
  size_t size = body.size();
  for (size_t at = body.find('\\'); at != std::string::npos;) {
    const bool is_long = at + 6 <= body.size() && body[at + 1] == 'u';
    if (is_long) size -= 5;
    at = body.find('\\', at + (is_long ? 6 : 2));
  }
  return size;
}

}  // namespace reprieve
