// Which requests reach a handler, and what the others are told.
#pragma once

#include <optional>

#include "server/http/http.h"
#include "server/http/library.h"

namespace reprieve {

struct HttpRefusal {
  int status;
  const char* reason;  // The metric's label.
  std::string why;
  const char* allowed_method = nullptr;
};

HttpRefusal too_large(const HttpLimits& limits);
HttpRefusal head_too_large(const HttpLimits& limits);
// For what the library has refused by itself, which it does with no word of why.
HttpRefusal explain_status(int status);
std::optional<HttpRefusal> refusal_of_head(const httplib::Request& request,
                                           const HttpService& service);

std::optional<size_t> stated_length(const httplib::Request& request);
// With each \u escape counted as one byte.
size_t unescaped_size(std::string_view body);

}  // namespace reprieve
