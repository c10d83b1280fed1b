// Following a whole collection for good.

#include <algorithm>
#include <chrono>
#include <unordered_set>
#include <utility>

#include "kube/client/list.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

constexpr int kUnusableAnswer = 200;  // The status of a failure in which the server did answer.

constexpr Clock::duration kShortestPause = 100ms;
// The watch cache sends a bookmark 2 s before a watch's end, behind every change that it has.
constexpr std::chrono::seconds kCatchUpTime = 3s;
// A watch that is still open this long after it should have ended counts as broken.
constexpr Clock::duration kWatchGrace = 5s;

// The version is too old or, after etcd is restored, too new. A load balancer's 504 is neither.
bool version_is_unknown(const ApiError& error) {
  return error.status() == 410 || error.cause("ResourceVersionTooLarge");
}

class Following {
 public:
  Following(Api& api, const std::string& path, const Follower& follower,
            const std::stop_token& stop)
      : api_(api), path_(path), follower_(follower), stop_(stop) {}

  void run() {
    for (Clock::duration pause = kShortestPause; !stop_.stop_requested();) {
      Clock::duration asked_for{};
      try {
        if (listed_ && !fresh_ && (follower_.lists_after_break || is_ahead_of_server()))
          listed_ = false;
        if (!listed_) read_list();
        const std::string before = version_;
        const bool lasted = watch(fresh_ ? follower_.watch_time : catch_up_time_);
        // The API server hangs up on a watcher that falls behind, so a watch that lasted has kept
        // up.
        set_fresh(lasted);
        if (lasted || version_ != before) pause = kShortestPause / 2;
        if (lasted) continue;
      } catch (const ApiError& error) {
        if (version_is_unknown(error)) listed_ = false;
        asked_for = std::min<Clock::duration>(error.retry_after(), 1min);
        break_off(error);
      } catch (const std::exception& error) {
        listed_ = false;
        break_off(ApiError(kUnusableAnswer, error.what()));
      }
      pause = std::min<Clock::duration>(pause * 2, 2s);
      sleep_for(std::max(pause, asked_for), stop_);
    }
    set_fresh(false);
  }

 private:
  void break_off(const ApiError& error) {
    set_fresh(false);
    const bool is_news = std::exchange(last_error_, error.what()) != error.what();
    if (!stop_.stop_requested()) follower_.broken(error, is_news);
  }

  // After etcd is restored from a snapshot, the API server accepts a watch from a version that it
  // has not reached, and sends nothing.
  bool is_ahead_of_server() {
    const auto page = api_.get(once_.at(with_query(path_, {{"limit", "1"}})));
    const auto newest = canonical_integer(page["metadata"]["resourceVersion"].text());
    return newest && newest < canonical_integer(version_);
  }

  void set_fresh(bool fresh) {
    if (std::exchange(fresh_, fresh) != fresh) follower_.fresh(fresh);
  }

  // The server keeps about 75 s of changes, and a list may take longer. So a long one stops now and
  // then to take the changes so far, which outrank what later pages say of the same objects.
  void read_list() {
    follower_.listing();
    version_.clear();
    changed_in_list_.clear();
    const auto visit = [&](Json object) {
      if (changed_in_list_.empty() || !changed_in_list_.contains(key_in(object["metadata"]))) {
        follower_.changed(object);
      }
    };
    const auto skip = [&](const UnreadableObject& object) {
      if (!changed_in_list_.contains(object.ns + '/' + object.name)) {
        follower_.unreadable(object);
      }
    };
    auto caught_up_at = Clock::now();
    const auto catch_up = [&](const std::string& version) {
      if (version_.empty()) version_ = version;
      if (Clock::now() - caught_up_at < Clock::duration(follower_.watch_time) / 2) return;
      try {
        if (watch(catch_up_time_)) caught_up_at = Clock::now();
      } catch (const ApiError& error) {
        if (version_is_unknown(error)) throw;  // After any other fault, the next page tries again.
      }
    };
    const std::string version =
        list(api_, Call{.path = path_, .stop = stop_}, visit, skip, catch_up);
    if (version_.empty()) version_ = version;
    changed_in_list_ = {};
    follower_.listed();
    listed_ = true;
  }

  // One request. False if the server ended it early. During a list, it ends once it has caught up.
  bool watch(std::chrono::seconds time) {
    std::string line;
    bool caught_up = false;
    Call call = once_.at(with_query(path_, {{"watch", "1"},
                                            {"allowWatchBookmarks", "true"},
                                            {"timeoutSeconds", std::to_string(time.count())},
                                            {"resourceVersion", version_}}));
    call.timeout = time + kWatchGrace;
    call.accepted = [&] {
      if (listed_) follower_.current();
      if (listed_) last_error_.clear();
    };
    call.receive = [&](std::string_view piece) {
      for (size_t end = 0; (end = piece.find('\n')) != std::string_view::npos;) {
        if (!trimmed(line.append(piece.substr(0, end))).empty() && take_event(line)) {
          set_fresh(listed_);
          caught_up = !listed_;
        }
        line.clear();
        piece.remove_prefix(end + 1);
      }
      if (line.append(piece).size() > kLargestObject) throw InputError("an event is over 64 MiB");
      return !caught_up;
    };
    call.quiet = [&] {
      if (line.empty()) set_fresh(listed_);
    };
    const auto started = Clock::now();
    api_.send(call);
    return !stop_.stop_requested() && (caught_up || Clock::now() - started > time - kShortestPause);
  }

  // True if it is a bookmark.
  bool take_event(const std::string& line) {
    Json event;
    std::optional<std::string> fault;
    try {
      event = parser_.parse(line);
    } catch (const InputError& error) {
      fault = error.what();
      event = parser_.parse(outline_of(line));
    }
    const std::string_view type = event["type"].text();
    const Json object = event["object"];
    if (type == "ERROR") {
      throw ApiError(static_cast<int>(object["code"].integer().value_or(500)),
                     printable(object["message"].text()), object.dump());
    }
    const Json metadata = object["metadata"];
    try {
      if (!fault && (type == "ADDED" || type == "MODIFIED")) follower_.changed(object);
      // The outline is enough to say that an object has gone.
      if (type == "DELETED") follower_.deleted(object);
      if (type == "DELETED") fault.reset();
    } catch (const InputError& error) {
      fault = error.what();
    }
    if (fault) {
      follower_.unreadable({metadata["namespace"].string(), metadata["name"].string(), *fault});
    }
    if (!listed_) changed_in_list_.insert(key_in(metadata));
    version_ = metadata["resourceVersion"].text();
    return type == "BOOKMARK";
  }

  Api& api_;
  const std::string& path_;
  const Follower& follower_;
  const std::stop_token& stop_;
  // The terms of a call that is tried once, since `run` paces the next try.
  const Call once_{.attempts = 1, .stop = stop_, .waits_if_busy = false};
  const std::chrono::seconds catch_up_time_ = std::min(follower_.watch_time, kCatchUpTime);
  JsonParser parser_;
  std::string version_;
  std::string last_error_;
  bool listed_ = false;
  bool fresh_ = false;  // Between watches, this is false only if the last one broke off.
  std::unordered_set<std::string> changed_in_list_;
};

}  // namespace

void follow(Api& api, const std::string& path, const Follower& follower,
            const std::stop_token& stop) {
  Following(api, path, follower, stop).run();
}

}  // namespace reprieve
