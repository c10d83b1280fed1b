// An HTTP or HTTPS listener on cpp-httplib.
#pragma once

#include <thread>

#include "server/http/http.h"

namespace reprieve {

class HttpServer {
 public:
  // Listens at once on HOST:PORT; no host means every address. Throws InputError.
  HttpServer(std::string_view address, const HttpService& service);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  // Stops accepting, finishes the requests under way, and closes the rest.
  ~HttpServer();

  // With the port that the system chose, if 0 was asked for.
  std::string address() const { return host_ + ':' + std::to_string(port_); }
  int port() const { return port_; }
  // From now on, answers ask their clients to reconnect, which takes them to another replica.
  void drain();

 private:
  class Listener;

  bool try_listen(const std::string& host, const HttpService& service);

  std::string host_;  // As it was written.
  int port_;
  std::unique_ptr<Listener> listener_;
  std::jthread acceptor_;
};

}  // namespace reprieve
