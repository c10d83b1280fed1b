// One thread that answers the small, plain requests of many connections in turn. That saves a
// switch of threads for each review and keeps the processor's caches warm. It never waits: for all
// else it gives the connection back, with the request unread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "server/http/connection.h"
#include "server/http/head.h"
#include "server/http/http.h"

namespace reprieve {

class FastLane {
 public:
  // Both must outlive this. While `draining`, it gives every connection back.
  FastLane(const HttpService& service, const std::atomic<bool>& draining);
  FastLane(const FastLane&) = delete;
  FastLane& operator=(const FastLane&) = delete;
  // No call of serve may be under way.
  ~FastLane();

  // Lends it a connection, and sleeps until it is given back or has idled to its deadline. False if
  // the connection is finished. Any thread may call.
  bool serve(Connection& connection);

 private:
  enum class Outcome { kStays, kGivenBack, kFinished };
  struct Guest {
    Connection* connection = nullptr;
    std::list<Guest*>::iterator place;
    std::optional<Clock::time_point> partial_since;
    Outcome outcome = Outcome::kStays;
    std::condition_variable left;
  };

  void run(const std::stop_token& stop);
  Outcome attend(Guest& guest);
  Outcome answer(Connection& connection, const HttpHead& head, std::string_view request);
  void sweep();
  void dismiss(Guest& guest, Outcome outcome);  // Under the mutex.

  const HttpService& service_;
  const std::atomic<bool>& draining_;
  int poller_;
  std::string received_;
  std::mutex mutex_;
  std::list<Guest*> guests_;
  std::jthread thread_;
};

}  // namespace reprieve
