#include "kube/proxy.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <cstdlib>
#include <sstream>

#include "policy/text.h"
#include "policy/toleration.h"

namespace reprieve {
namespace {

using namespace std::string_literals;

std::string either_variable(const char* upper, const char* lower) {
  for (const char* name : {upper, lower}) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

// Empty if the text is not an IP address.
std::string address_bytes(const std::string& text) {
  std::string bytes(16, '\0');
  if (inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) return bytes.substr(0, 4);
  return inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1 ? bytes : "";
}

bool in_range(const std::string& host, const std::string& cidr) {
  const size_t slash = cidr.find('/');
  const std::string address = address_bytes(host);
  const std::string network = address_bytes(cidr.substr(0, slash));
  const auto bits = static_cast<size_t>(canonical_integer(cidr.substr(slash + 1)).value_or(-1));
  if (address.empty() || address.size() != network.size() || bits > address.size() * 8)
    return false;
  for (size_t bit = 0; bit < bits; ++bit) {
    if (((address[bit / 8] ^ network[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool bypasses(const Url& server, std::string rule) {
  std::erase(rule, ' ');
  if (rule.find('/') != std::string::npos) return in_range(server.host, rule);
  if (rule.starts_with("*.")) rule.erase(0, 1);
  const std::string suffix = rule.starts_with('.') ? rule : '.' + rule;
  const auto matches = [&](const std::string& name) {
    return name == rule || name.ends_with(suffix);
  };
  return !rule.empty() && (rule == "*" || matches(server.host) || matches(server.authority()));
}

std::string read_exactly(Connection& connection, size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) {
    if (connection.read(&byte, 1) != 1) throw NetworkError("the proxy closed the connection");
  }
  return bytes;
}

void open_http_tunnel(Connection& connection, const Url& proxy, const Url& server) {
  connection.write(fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", server.authority()));
  if (!proxy.user.empty()) {
    connection.write("Proxy-Authorization: Basic " + to_base64(proxy.user + ':' + proxy.password) +
                     "\r\n");
  }
  connection.write("\r\n");
  std::string head;
  while (!head.ends_with("\r\n\r\n") && head.size() < 16384) head += read_exactly(connection, 1);
  const std::string status = head.substr(0, head.find('\r'));
  if (status.find(" 200") != 8) throw NetworkError("the proxy answered " + excerpt(status));
}

// RFC 1928 and 1929.
void open_socks_tunnel(Connection& connection, const Url& proxy, const Url& server) {
  const auto counted = [](const std::string& text) {
    return static_cast<char>(text.size()) + text;
  };
  connection.write(proxy.user.empty() ? "\5\1\0"s : "\5\2\0\2"s);
  char refusal = read_exactly(connection, 2)[1];
  if (refusal == 2) {
    connection.write("\1" + counted(proxy.user) + counted(proxy.password));
    refusal = read_exactly(connection, 2)[1];
  }
  if (refusal != 0) throw NetworkError("the SOCKS proxy refused the login");
  connection.write("\5\1\0\3"s + counted(server.host) + static_cast<char>(server.port >> 8) +
                   static_cast<char>(server.port));
  const std::string reply = read_exactly(connection, 5);
  if (reply[1] != 0) throw NetworkError(fmt::format("the SOCKS proxy gave error {:d}", reply[1]));
  const size_t rest = reply[3] == 1 ? 3 : reply[3] == 4 ? 15 : static_cast<unsigned char>(reply[4]);
  read_exactly(connection, rest + 2);
}

}  // namespace

std::optional<Url> proxy_from_environment(const Url& server) {
  const std::string proxy = server.scheme == "https" ? either_variable("HTTPS_PROXY", "https_proxy")
                                                     : either_variable("HTTP_PROXY", "http_proxy");
  if (proxy.empty()) return std::nullopt;
  std::istringstream rules("localhost,127.0.0.0/8,::1," + either_variable("NO_PROXY", "no_proxy"));
  for (std::string rule; std::getline(rules, rule, ',');) {
    if (bypasses(server, rule)) return std::nullopt;
  }
  return parse_url(proxy, "http");
}

void open_tunnel(Connection& connection, const Url& proxy, const Url& server) {
  if (proxy.scheme.starts_with("socks5")) {
    open_socks_tunnel(connection, proxy, server);
  } else {
    open_http_tunnel(connection, proxy, server);
  }
}

}  // namespace reprieve
