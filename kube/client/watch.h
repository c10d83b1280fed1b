// Following a whole collection for good.
#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "kube/client/list.h"

namespace reprieve {

// All are called on the thread that follows.
struct Follower {
  // A new list begins. An object that `changed` is not given again before `listed` has been
  // deleted.
  std::function<void()> listing = [] {};
  std::function<void(Json)> changed;
  // May come during a list, and for an object that `changed` was never given.
  std::function<void(Json)> deleted = [](const auto&) {};
  std::function<void()> listed = [] {};
  // A watch has begun or resumed, though it may have much to catch up on.
  std::function<void()> current = [] {};
  // Changes may be missed until the next `current`. `is_news` is false if the error has not
  // changed.
  std::function<void(const ApiError&, bool is_news)> broken = [](const auto&, bool) {};
  // Called for an object that cannot be parsed, or when `changed` or `deleted` throws InputError.
  // What the follower knows of that object is out of date.
  OnUnreadable unreadable = [](const auto&) {};
  // True when the list and the changes since have all been delivered; false, as at the start, when
  // some may be missing. Called only when that changes.
  std::function<void(bool)> fresh = [](const auto&) {};
  // For a small collection: list it again after any break, which is as cheap as checking whether
  // etcd was restored meanwhile, and surer.
  bool lists_after_break = false;
  // The server is asked to end each watch after this long. A watch that is still open `watch_grace`
  // later counts as broken.
  std::chrono::seconds watch_time{30};
  Clock::duration watch_grace = std::chrono::seconds(5);
};

// Lists, then watches until the stop. It resumes where it broke off. It lists again on a 410, and
// when it finds that etcd has been restored to an earlier version.
void follow(Api& api, const std::string& path, const Follower& follower,
            const std::stop_token& stop);

// The same on a thread of its own, until that is destroyed.
inline std::jthread start_following(Api& api, const std::string& path, const Follower& follower) {
  return std::jthread(
      [=, &api](const std::stop_token& stop) { follow(api, path, follower, stop); });
}

}  // namespace reprieve
