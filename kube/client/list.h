// Reading a whole collection, once or for good.
#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "base/json.h"
#include "kube/client/api.h"

namespace reprieve {

// NAMESPACE/NAME, from an object's metadata or a reference to it.
inline std::string key_in(Json metadata) {
  return metadata["namespace"].string() + '/' + metadata["name"].string();
}

// An object that could not be parsed, or whose reader threw InputError.
struct UnreadableObject {
  std::string ns;    // Empty if it has none.
  std::string name;  // Empty if not even that can be read.
  std::string cause;

  // "NAMESPACE/NAME cannot be read: cause", safe to print.
  std::string text() const;
};
using OnUnreadable = std::function<void(const UnreadableObject&)>;

inline void skip_unreadable(const UnreadableObject& /*object*/) {}

// Calls `visit` with each object of `terms.path` as it arrives, and returns the version to watch
// from, which `between_pages` is given too. The terms hold for each page. Objects may come twice,
// if a page breaks off or its continue token expires. An object that cannot be read goes to
// `unreadable`, or ends the list if that is unset. Throws ApiError and InputError.
std::string list(Api& api, const Call& terms, const std::function<void(Json)>& visit,
                 const OnUnreadable& unreadable = {},
                 const std::function<void(const std::string&)>& between_pages = {});

// The same for the one object at `path`, if it exists.
void visit_if_found(Api& api, const std::string& path, const std::function<void(Json)>& visit,
                    const OnUnreadable& unreadable);

// An object or a watch event with every nested value but `object` and `metadata` replaced by null.
// It still says which object it is when the whole cannot be parsed.
std::string outline_of(std::string_view json);

// The collection narrowed to one name, which RBAC's resourceNames allow.
std::string only_named(const std::string& collection, std::string_view name);

// Following a whole collection for good.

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
  // The server is asked to end each watch after this long.
  std::chrono::seconds watch_time{30};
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
