// The rules are those of Go's httpproxy package.
#include <doctest/doctest.h>

#include <cstdlib>
#include <vector>

#include "base/text.h"
#include "kube/client/kubeconfig.h"

namespace reprieve {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs.
TEST_CASE("NO_PROXY") {
  struct Row {
    std::string name;
    const char* server;
    const char* rules;
    bool proxied;
  };
  const std::vector<Row> rows{
      {"no rule", "api.example.com", "", true},
      {"empty rules", "api.example.com", ", ,", true},
      {"everything", "10.0.0.1", "a, *", false},
      {"localhost", "localhost", "", false},
      {"a name under localhost", "api.localhost", "", true},
      {"loopback", "127.3.2.1", "", false},
      {"IPv6 loopback", "[0:0::1]", "", false},
      {"a domain covers itself", "example.com", "example.com", false},
      {"a domain covers its names, in any case", "API.example.com", "Example.COM", false},
      {"a domain is not a suffix", "myexample.com", "example.com", true},
      {"a leading dot covers only names under it", "example.com", ".example.com", true},
      {"a trailing dot makes another name", "api.example.com.", "example.com", true},
      {"a rule with the dot too", "api.example.com.", "example.com.", false},
      {"a leading star", "api.example.com", "*.example.com", false},
      {"the same port", "api.example.com:6443", "example.com:6443", false},
      {"another port", "api.example.com:6443", "example.com:443", true},
      {"an address", "10.0.0.1", "\t10.0.0.1 ", false},
      {"the end of an address", "10.0.0.1", "0.1", true},
      {"an IPv6 address, spelled another way", "[fd00::1]", "[fd00:0::1]:443", false},
      {"an IPv6 address that ends like the port", "[fd00::1:443]", "fd00::1:443", false},
      {"inside a range", "10.111.0.1", "10.96.0.0/12", false},
      {"outside a range", "10.112.0.1", "10.96.0.0/12", true},
      {"a range that is none", "10.0.0.1", "10.0.0.0/33", true},
  };
  setenv("HTTPS_PROXY", "proxy:3128", 1);
  unsetenv("no_proxy");
  for (const Row& row : rows) {
    CAPTURE(row.name);
    setenv("NO_PROXY", row.rules, 1);
    CHECK(proxy_from_environment(parse_address(row.server)).has_value() == row.proxied);
  }
  unsetenv("HTTPS_PROXY");
  unsetenv("NO_PROXY");
}
// NOLINTEND(concurrency-mt-unsafe)

TEST_CASE("a proxy's URL") {
  CHECK(parse_proxy("proxy").host_and_port() == "proxy:80");
  CHECK(parse_proxy("SOCKS5://[fd00::1]/").host_and_port() == "[fd00::1]:1080");
  CHECK(parse_proxy("https://ann:p@s%2fs@proxy").text() == "https://ann:p%40s%2fs@proxy");
  CHECK_THROWS_WITH_AS(parse_proxy("ann:se/cret@proxy"), "the URL has no valid port", InputError);
  for (const char* text : {"http://", "socks4://proxy", "proxy:65536", "a b"}) {
    CHECK_THROWS_AS(parse_proxy(text), InputError);
  }
}

}  // namespace reprieve
