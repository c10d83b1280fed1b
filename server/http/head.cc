#include "server/http/head.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>

#include "base/text.h"

namespace reprieve {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// All that matters of a head, as it was written.
struct HeadFields {
  std::string_view method;
  std::string_view path;
  std::string_view query;
  std::string_view content_type;
  std::string_view length;
  std::string_view transfer_encoding;
  int framing_headers = 0;
  bool compressed = false;
  bool expects_continue = false;
  bool closes = false;
};

bool same_word(std::string_view a, std::string_view b) {
  return a.size() == b.size() && (a.empty() || strncasecmp(a.data(), b.data(), a.size()) == 0);
}

// Up to the separator, which is dropped, or else all of it.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string_view without_blanks(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

bool is_visible_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7f'; });
}

// Nothing unless it ends in CRLF and has no other carriage return.
std::optional<std::string_view> take_line(std::string_view& text) {
  const std::string_view line = take_until(text, '\n');
  if (line.empty() || line.find('\r') != line.size() - 1) return std::nullopt;
  return line.substr(0, line.size() - 1);
}

// With its blank line; 0 if that has not come. Bare line feeds end it too, to be refused at once.
size_t head_size(std::string_view received) {
  for (size_t start = 0, end = 0; (end = received.find('\n', start)) != kNowhere; start = end + 1) {
    if (end == start || (end == start + 1 && received[start] == '\r')) return end + 1;
  }
  return 0;
}

void note_header(std::string_view name, std::string_view value, HeadFields& fields) {
  if (same_word(name, "Content-Length")) {
    fields.length = value;
    ++fields.framing_headers;
  } else if (same_word(name, "Transfer-Encoding")) {
    fields.transfer_encoding = value;
    ++fields.framing_headers;
  } else if (same_word(name, "Content-Type")) {
    fields.content_type = without_blanks(take_until(value, ';'));
  } else if (same_word(name, "Content-Encoding")) {
    if (!value.empty() && !same_word(value, "identity")) fields.compressed = true;
  } else if (same_word(name, "Expect")) {
    fields.expects_continue = same_word(value, "100-continue");
  } else if (same_word(name, "Connection")) {
    while (!value.empty()) {
      if (same_word(without_blanks(take_until(value, ',')), "close")) fields.closes = true;
    }
  }
}

std::optional<HeadFields> read_head_fields(std::string_view head) {
  HeadFields fields;
  std::string_view version = take_line(head).value_or("");
  fields.method = take_until(version, ' ');
  fields.query = take_until(version, ' ');
  fields.closes = version == "HTTP/1.0";
  if (!is_visible_word(fields.method) || !is_visible_word(fields.query) ||
      (version != "HTTP/1.1" && !fields.closes)) {
    return std::nullopt;
  }
  fields.path = take_until(fields.query, '?');
  while (const auto line = take_line(head)) {
    if (line->empty()) return fields;
    const size_t colon = line->find(':');
    if (colon == kNowhere || !is_visible_word(line->substr(0, colon))) break;
    note_header(line->substr(0, colon), without_blanks(line->substr(colon + 1)), fields);
  }
  return std::nullopt;
}

std::string_view timeout_in(std::string_view query) {
  while (!query.empty()) {
    std::string_view parameter = take_until(query, '&');
    if (take_until(parameter, '=') == "timeout") return parameter;
  }
  return {};
}

std::optional<HttpRefusal> past_limits(std::string_view head, const HttpLimits& limits) {
  if (std::min(head.find('\n'), head.size()) >= limits.request_line_bytes) {
    return HttpRefusal{
        414, "headers-too-large",
        fmt::format("the request line is longer than {} bytes", limits.request_line_bytes)};
  }
  if (head.size() > limits.header_bytes ||
      static_cast<size_t>(std::ranges::count(head, '\n')) > limits.header_lines + 2) {
    return HttpRefusal{431, "headers-too-large",
                       fmt::format("the headers are more than {} bytes or {} lines",
                                   limits.header_bytes, limits.header_lines)};
  }
  return std::nullopt;
}

HttpHead refused_head(HttpRefusal refusal, bool abandons_input = true) {
  return {.refusal = std::move(refusal), .abandons_input = abandons_input};
}

HttpHead route_post(const HeadFields& fields, const HttpHandler& handler,
                    const HttpLimits& limits) {
  if (!same_word(fields.content_type, "application/json"))
    return refused_head({415, "content-type", "the Content-Type must be application/json"});
  // The API server never compresses a review, so nothing need ever be inflated.
  if (fields.compressed)
    return refused_head({415, "compressed", "the body must not be compressed"});
  const bool chunked = same_word(fields.transfer_encoding, "chunked");
  const int64_t length = canonical_integer(fields.length).value_or(-1);
  if (fields.framing_headers != 1 || (!chunked && length < 0))
    return refused_head({411, "framing", "send one valid Content-Length, or a chunked body"});
  const size_t body_bytes = chunked ? limits.body_bytes : static_cast<size_t>(length);
  if (body_bytes > limits.escaped_body_bytes) return refused_head(HttpRefusal::too_large(limits));
  return {.handler = &handler,
          .timeout = timeout_in(fields.query),
          .body_bytes = body_bytes,
          .chunked = chunked,
          .expects_continue = fields.expects_continue};
}

HttpHead route(const HeadFields& fields, const HttpService& service) {
  const auto post = service.post.find(fields.path);
  if (post != service.post.end() && fields.method == "POST")
    return route_post(fields, post->second, service.limits);
  const bool has_body = fields.framing_headers > (fields.length == "0" ? 1 : 0);
  const auto page = service.get.find(fields.path);
  if (page != service.get.end() && (fields.method == "GET" || fields.method == "HEAD"))
    return {.handler = &page->second, .abandons_input = has_body};
  if (post != service.post.end())
    return refused_head({405, "method", "use POST", "Allow: POST\r\n"}, has_body);
  if (page != service.get.end())
    return refused_head({405, "method", "use GET", "Allow: GET\r\n"}, has_body);
  return refused_head({404, "not-found", "no such path"}, has_body);
}

}  // namespace

HttpRefusal HttpRefusal::malformed() {
  return {400, "malformed", "the request is not valid HTTP/1.1"};
}

HttpRefusal HttpRefusal::too_large(const HttpLimits& limits) {
  return {413, "body-too-large",
          fmt::format("the body is larger than {} bytes", limits.body_bytes)};
}

std::optional<HttpHead> read_head(std::string_view received, const HttpService& service) {
  const size_t size = head_size(received);
  if (size > 0) received = received.substr(0, size);
  if (auto refusal = past_limits(received, service.limits))
    return refused_head(*std::move(refusal));
  if (size == 0) return std::nullopt;
  const auto fields = read_head_fields(received);
  if (!fields) return refused_head(HttpRefusal::malformed());
  HttpHead head = route(*fields, service);
  head.size = size;
  head.wants_only_headers = fields->method == "HEAD";
  head.asks_to_close = fields->closes;
  return head;
}

}  // namespace reprieve
