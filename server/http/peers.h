// Gives each connection a thread, so a stalled client or a slow lookup holds up no other. It keeps
// them to their number and their deadlines.
#pragma once

#include <list>
#include <mutex>
#include <thread>

#include "server/http/peer.h"

namespace reprieve {

class Peers {
 public:
  explicit Peers(const HttpService& service);
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  // Finishes the requests under way, and closes the rest.
  ~Peers();

  // Call on the thread that has just accepted a connection on `port`. `work` serves and closes it.
  void admit(int port, const std::function<void()>& work);

 private:
  struct Served {
    Peer peer;
    std::jthread thread;

    Served(int socket, const HttpService& service) : peer(socket, service) {}
  };

  bool start(int socket, const std::function<void()>& work);
  bool make_room();
  void join_finished();
  void cut_overdue();

  const HttpService& service_;
  std::mutex mutex_;
  std::list<Served> open_;  // The oldest first.
  std::list<Served> finished_;
  std::jthread timekeeper_;
};

}  // namespace reprieve
