// Turns bodies into reviews, so that all those being read and judged stay under one memory limit.
#pragma once

#include "server/http/http.h"
#include "server/http/memory_budget.h"
#include "server/review.h"

namespace reprieve {

class ReviewReader {
 public:
  // Keep it until the review has been answered.
  MemoryBudget::Share share() { return MemoryBudget::Share(memory_); }

  // Any thread may call. Nothing if it waited in vain for its turn. Throws InputError.
  std::optional<Review> read(const HttpRequest& request, MemoryBudget::Share& share);

 private:
  // The last one returned is the next one used, so its buffers are still in the cache.
  struct Spares {
    size_t most;
    std::vector<std::unique_ptr<JsonParser>> parsers;
  };
  Review parse(std::span<char> body);

  MemoryBudget memory_{size_t{96} << 20U};
  std::mutex spares_mutex_;
  Spares small_{8};
  Spares large_{1};
};

}  // namespace reprieve
