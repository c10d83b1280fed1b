// Turns bodies into reviews. Those that take much memory to parse or judge go one at a time.
#pragma once

#include "server/http/http.h"
#include "server/http/places.h"
#include "server/review.h"

namespace reprieve {

class ReviewReader {
 public:
  // Any thread may call. Nothing if it waited in vain. A heavy review gets `turn`, which must be
  // kept until it has been answered. Throws InputError.
  std::optional<Review> read(const HttpRequest& request, Places::Place& turn);

 private:
  Review parse_small(std::span<char> body);
  Review parse_in_turn(std::span<char> body);

  Places small_{8};
  std::mutex spares_mutex_;
  // The last one returned is the next one used, so its buffers are still in the cache.
  std::vector<std::unique_ptr<JsonParser>> spares_;
  Places heavy_{1};
  JsonParser heavy_parser_;
};

}  // namespace reprieve
