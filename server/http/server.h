// An HTTP or HTTPS server on cpp-httplib, and what it and its handlers agree on.
#pragma once

#include <openssl/types.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <thread>
#include <variant>
#include <vector>

#include "base/io.h"

namespace reprieve {

struct HttpLimits {
  // The API server accepts objects of 3 MiB, and a review holds two.
  size_t body_bytes = size_t{8} << 20U;
  // It stores 1.5 MiB of each, and writes `<` and its kind as \u escapes of six bytes. So a body
  // with a length may be this long, if it is within `body_bytes` when each escape counts as one.
  size_t escaped_body_bytes = size_t{20} << 20U;
  // The names and values of the headers together. server/http/connection.h limits each line.
  size_t header_bytes = size_t{8} << 10U;
  // The most bytes in a row that are not body, such as a head or trailers.
  size_t framing_bytes = size_t{26} << 10U;
  // Only `large_bodies` requests at a time are read past `small_body_bytes`.
  size_t small_body_bytes = size_t{128} << 10U;
  size_t large_bodies = 4;
  size_t connections = 512;
  // At that limit, the connection that has been idle longest is closed: after `quiet` if all the
  // idle ones are as quiet, or else after `abandoned`. In a burst, an API server can take seconds
  // to use a connection that it has opened.
  Clock::duration quiet = std::chrono::seconds(2);
  Clock::duration abandoned = std::chrono::seconds(10);
  Clock::duration handshake = std::chrono::seconds(10);
  // From the first byte of a request to the last.
  Clock::duration request = std::chrono::seconds(10);
  // Longer than the API server's 90 s, so that it closes first: it does not retry after a reset.
  Clock::duration idle = std::chrono::seconds(120);
  // The API server keeps a connection for as long as it uses it, even to a replica that is no
  // longer ready. After this long, an answer asks it to connect again.
  Clock::duration lifetime = std::chrono::minutes(5);
};

struct HttpRequest {
  std::span<char> body;      // The JSON parser's padding can be read after it.
  std::string_view timeout;  // The query parameter that the API server adds.
  // Until when the handler may wait for its turn.
  Clock::time_point deadline;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  const char* content_type = "text/plain; charset=utf-8";
};

// Is called on many threads at once, and may wait.
using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

struct HttpService {
  using Routes = std::map<std::string, HttpHandler, std::less<>>;
  Routes get;
  Routes post;  // These take application/json.
  // The context for a new connection. Unset for plain HTTP.
  std::function<std::shared_ptr<SSL_CTX>()> tls;
  // While this is true, each answer asks its client to connect again.
  std::function<bool()> sheds = [] { return false; };
  // Told of each request or connection that never reached a handler, with one of a few reasons.
  std::function<void(std::string_view)> refused = [](std::string_view) {};
  HttpLimits limits;
};

// Lends each of a few items to one thread at a time. GCC 12's std::counting_semaphore can miss a
// wake-up.
template <typename Item = std::monostate>
class Pool {
  struct GiveBack {
    Pool* pool;
    void operator()(Item* item) const {
      const std::lock_guard lock(pool->mutex_);
      pool->free_.push_back(item);
      pool->freed_.notify_one();
    }
  };

 public:
  // The item is given back when this goes out of scope.
  using Loan = std::unique_ptr<Item, GiveBack>;

  explicit Pool(size_t count) : items_(count) {
    for (Item& item : items_) free_.push_back(&item);
  }

  // The item that was given back last, which is still in the cache. Null if none was free in time.
  Loan take(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    if (!freed_.wait_until(lock, deadline, [&] { return !free_.empty(); })) return nullptr;
    Loan loan(free_.back(), {this});
    free_.pop_back();
    return loan;
  }

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<Item> items_;
  std::vector<Item*> free_;
};

// Sets the limit on open files, and the behaviour of malloc, that HttpLimits relies on. Call it
// before any other thread exists.
void apply_process_settings();

class HttpServer {
 public:
  // Listens at once on HOST:PORT; no host means every address. Throws InputError.
  HttpServer(std::string_view address, HttpService service);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  // Stops accepting, finishes the requests under way, and closes the rest.
  ~HttpServer();

  // With the port that the system chose, if 0 was asked for.
  std::string address() const { return address_; }
  // From now on, answers ask their clients to reconnect, which takes them to another replica.
  void drain() { draining_ = true; }

 private:
  class Listener;

  std::string address_;
  std::atomic<bool> draining_ = false;
  std::unique_ptr<Listener> listener_;
  std::jthread acceptor_;
};

}  // namespace reprieve
