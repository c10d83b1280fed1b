// A request's body, kept within a budget that all connections share.
#pragma once

#include "server/http/http.h"
#include "server/http/memory_budget.h"

namespace reprieve {

// A large body pays for its bytes as they come, so a client that stalls holds only what it sent.
// Bodies that are each part way could then wait for one another for ever, so room for the longest
// is given out only for whole bodies, in turn.
class HttpBody {
 public:
  struct Budget {
    explicit Budget(const HttpLimits& limits)
        : free_bytes(limits.small_body_bytes),
          by_byte(limits.large_body_budget - limits.escaped_body_bytes),
          by_body(limits.escaped_body_bytes) {}

    size_t free_bytes;
    MemoryBudget by_byte;
    MemoryBudget by_body;
  };

  HttpBody(Budget& budget, size_t largest, Clock::time_point deadline);

  // The total must stay within `largest`. False if no room came by the deadline.
  bool append(std::string_view bytes);
  // With each \u escape counted as one byte.
  size_t unescaped_size() const;
  // With room for the JSON parser's padding.
  std::span<char> text() { return text_; }

 private:
  size_t free_bytes_;
  size_t largest_;
  Clock::time_point deadline_;
  MemoryBudget::Share so_far_;
  MemoryBudget::Share rest_;
  std::string text_;
};

}  // namespace reprieve
