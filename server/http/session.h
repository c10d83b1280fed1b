// Has cpp-httplib serve the requests of one connection.
#pragma once

#include "server/http/connection.h"
#include "server/http/places.h"
#include "server/http/refusals.h"

namespace reprieve {

// What the sessions of one server have in common.
struct HttpShared {
  const HttpService service;
  Places large_bodies{service.limits.large_bodies};
  std::atomic<bool> draining = false;
};

// The library tells its handlers nothing of their connection, so each connection has its own.
class HttpSession final : httplib::Server {
 public:
  HttpSession(int socket, HttpShared& shared);

  void serve();
  Connection& connection() { return connection_; }

 private:
  HandlerResponse screen(const httplib::Request& request, httplib::Response& response);
  void post(const HttpHandler& handler, const httplib::Request& request,
            httplib::Response& response, const httplib::ContentReader& read);
  bool ends_with(const httplib::Response& response) const;
  HttpRefusal explain(int status) const;
  void refuse(const HttpRefusal& refusal, httplib::Response& response);

  HttpShared& shared_;
  const HttpService& service_ = shared_.service;
  Connection connection_;
};

}  // namespace reprieve
