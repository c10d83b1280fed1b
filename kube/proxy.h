// Reaching the API server through a proxy.
#pragma once

#include "kube/connection.h"
#include "kube/url.h"

namespace reprieve {

// The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY give, by Go's rules: never for loopback.
std::optional<Url> proxy_from_environment(const Url& server);

// Turns a connection to an http or socks5 proxy into one to `server`. Throws NetworkError.
void open_tunnel(Connection& connection, const Url& proxy, const Url& server);

}  // namespace reprieve
