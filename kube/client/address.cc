// URLs, and which proxy leads to the API server.

#include <arpa/inet.h>
#include <curl/curl.h>

#include <array>

#include "base/io.h"
#include "base/text.h"
#include "kube/client/api.h"
#include "kube/client/kubeconfig.h"

namespace reprieve {
namespace {

std::string url_part(CURLU* url, CURLUPart which) {
  char* text = nullptr;
  curl_url_get(url, which, &text, 0);
  const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
  return text != nullptr ? text : "";
}

std::string either_variable(const std::string& name) {
  const std::string value = environment_variable(name);
  return value.empty() ? environment_variable(lower_case(name)) : value;
}

// An IP address as 32 or 128 binary digits. Empty if the text is not one.
std::string address_bits(std::string text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::array<uint8_t, 16> bytes{};
  const bool is_v4 = inet_pton(AF_INET, text.c_str(), bytes.data()) == 1;
  if (!is_v4 && inet_pton(AF_INET6, text.c_str(), bytes.data()) != 1) return "";
  return fmt::format("{:08b}", fmt::join(std::span(bytes).first(is_v4 ? 4 : 16), ""));
}

bool in_range(const std::string& host, const std::string& cidr) {
  const size_t slash = cidr.find('/');
  const std::string address = address_bits(host);
  const std::string network = address_bits(cidr.substr(0, slash));
  const auto bits = static_cast<size_t>(canonical_integer(cidr.substr(slash + 1)).value_or(-1));
  return !address.empty() && address.size() == network.size() && bits <= address.size() &&
         address.starts_with(network.substr(0, bits));
}

// A rule is `*`, a CIDR range, or an address or a domain with an optional port.
bool bypasses(const Address& server, std::string rule) {
  if (rule == "*") return true;
  if (rule.find('/') != std::string::npos) return in_range(server.host, rule);
  const std::string port = ':' + std::to_string(server.port);
  if (address_bits(rule).empty() && rule.ends_with(port)) rule.resize(rule.size() - port.size());
  if (const std::string address = address_bits(server.host); !address.empty()) {
    return address == address_bits(rule);
  }
  if (rule.starts_with("*.")) rule.erase(0, 1);
  const std::string host = lower_case(server.host);
  return !rule.empty() &&
         (host == rule || host.ends_with(rule.starts_with('.') ? rule : '.' + rule));
}

}  // namespace

Address parse_address(std::string text, std::string_view default_scheme) {
  if (text.find("://") == std::string::npos) text = std::string(default_scheme) + "://" + text;
  // Go ends the password at the last @, and libcurl at the first.
  const auto last_at = [&] { return text.rfind('@', text.find('/', text.find("://") + 3)); };
  while (last_at() != std::string::npos && text.find('@') < last_at()) {
    text.replace(text.find('@'), 1, "%40");
  }
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  const CURLUcode fault = text.find('\0') != std::string::npos
                              ? CURLUE_MALFORMED_INPUT
                              : curl_url_set(url.get(), CURLUPART_URL, text.c_str(),
                                             CURLU_NON_SUPPORT_SCHEME | CURLU_PATH_AS_IS);
  if (fault == CURLUE_BAD_PORT_NUMBER) throw InputError("the URL has no valid port");
  if (fault != CURLUE_OK) {
    throw InputError(std::string("expected a URL: ") + curl_url_strerror(fault));
  }
  Address address{.scheme = url_part(url.get(), CURLUPART_SCHEME),
                  .host = url_part(url.get(), CURLUPART_HOST),
                  .path = url_part(url.get(), CURLUPART_PATH)};
  if (const std::string user = url_part(url.get(), CURLUPART_USER); !user.empty()) {
    address.login = user + ':' + url_part(url.get(), CURLUPART_PASSWORD) + '@';
  }
  const auto port = canonical_integer(url_part(url.get(), CURLUPART_PORT));
  const int usual = address.scheme == "https" ? 443 : address.scheme == "http" ? 80 : 1080;
  address.port = static_cast<int>(port.value_or(usual));
  address.port_written = port.has_value();
  while (address.path.ends_with('/')) address.path.pop_back();
  return address;
}

std::string url_host(const std::string& host) {
  return host.find(':') == std::string::npos || host.starts_with('[') ? host : '[' + host + ']';
}

Address parse_proxy(const std::string& text) {
  Address proxy = parse_address(text, "http");
  if (!is_one_of(proxy.scheme, {"http", "https", "socks5", "socks5h"})) {
    throw InputError("expected an http, https or socks5 URL, such as http://proxy:3128");
  }
  return proxy;
}

std::optional<Address> proxy_from_environment(const Address& server) {
  const std::string variable = server.scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const std::string proxy = either_variable(variable);
  if (proxy.empty() || server.host == "localhost") return std::nullopt;
  for (const std::string& rule :
       split("127.0.0.0/8,::1," + lower_case(either_variable("NO_PROXY")), ',')) {
    if (bypasses(server, std::string(trimmed(rule)))) return std::nullopt;
  }
  return parse_flag(variable, proxy, parse_proxy);
}

}  // namespace reprieve
