#include "control/runtime/troubles.h"

namespace reprieve {

bool Troubles::note(LeaderTask task, const std::string& subject, const ApiError* failure) {
  if (failure == nullptr || failure->status() == 409) {
    troubles_.erase({task, subject});
    return failure == nullptr;
  }
  Trouble& known = troubles_[{task, subject}];
  std::string error = subject + ": " + failure->what();
  if (error != known.error) tell_(task, error);
  known = {std::move(error), clock_.now()};
  return false;
}

std::map<LeaderTask, std::string> Troubles::current() {
  // Whatever is still needed is tried again sooner than this.
  constexpr Time kForgottenAfter = 90;
  const Time oldest = clock_.now() - kForgottenAfter;
  std::erase_if(troubles_, [&](const auto& each) { return each.second.at < oldest; });
  std::map<LeaderTask, std::string> failing;
  for (const auto& [key, trouble] : troubles_) failing.try_emplace(key.first, trouble.error);
  return failing;
}

}  // namespace reprieve
