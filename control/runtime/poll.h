// A read of the API that the leader repeats. One is under way at a time.
#pragma once

#include <algorithm>

#include "control/runtime/workers.h"

namespace reprieve {

class Poll {
 public:
  static constexpr Time kNotAgain = INT64_MAX;

  Poll(Api& api, Workers& workers) : api_(api), workers_(workers) {}

  bool is_due() const { return !under_way_ && api_.now() >= next_; }
  // If a read is under way, another follows it.
  void soon() { next_ = 0; }

  // If it is due, a worker calls `read(api, terms)`. The loop then calls `take(result, failure,
  // asked)`, which returns when to read again. `asked` is when this read began.
  template <typename Read, typename Take>
  void step(Read read, Take take) {
    if (!is_due()) return;
    under_way_ = true;
    next_ = kNotAgain;
    workers_.ask([&api = api_, read, terms = workers_.one_try()] { return read(api, terms); },
                 [this, take, asked = api_.now()](auto result, const ApiError* failure) {
                   under_way_ = false;
                   const Time wanted = take(std::move(result), failure, asked);
                   next_ = std::min(next_, wanted);
                 });
  }

 private:
  Api& api_;
  Workers& workers_;
  Time next_ = 0;
  bool under_way_ = false;
};

}  // namespace reprieve
