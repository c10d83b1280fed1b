// Gives each connection a thread, so that a stalled client or a slow lookup holds up no other.
#pragma once

#include <list>
#include <thread>

#include "server/http/session.h"

namespace reprieve {

class HttpSessions {
 public:
  explicit HttpSessions(HttpShared& shared) : shared_(shared) {}
  HttpSessions(const HttpSessions&) = delete;
  HttpSessions& operator=(const HttpSessions&) = delete;
  // Finishes the requests under way, and closes the rest.
  ~HttpSessions();

  // Takes over the socket. At the limit it waits, and so do the clients in the kernel's backlog.
  void admit(int socket);

 private:
  struct Running {
    Running(int socket, HttpShared& shared) : session(socket, shared) {}

    HttpSession session;
    std::jthread thread;
  };

  void make_room();
  void finish(std::list<Running>::iterator running);

  HttpShared& shared_;
  std::mutex mutex_;
  std::condition_variable one_finished_;
  std::list<Running> open_;
  std::jthread last_finished_;  // The next to finish joins it.
};

}  // namespace reprieve
