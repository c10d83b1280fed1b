// Which requests reach a handler, and what the others are told.
#pragma once

#include <atomic>

#include "server/http/body.h"
#include "server/http/library.h"

namespace reprieve {

// The other arguments must outlive the server's requests.
void add_routes(httplib::Server& server, const HttpService& service, HttpBody::Budget& bodies,
                const std::atomic<bool>& draining);

}  // namespace reprieve
