#include "server/policy_source.h"

#include <chrono>
#include <filesystem>
#include <utility>

#include "kube/client/list.h"
#include "server/log.h"

namespace reprieve {

using namespace std::chrono_literals;

std::shared_ptr<const Policy> PolicySource::current() const {
  const std::lock_guard lock(mutex_);
  return policy_;
}

void PolicySource::count_reload(bool worked) {
  for (const bool ok : {true, false}) {
    metrics_.count({"reprieve_policy_reloads_total",
                    "Policies read, the first included.",
                    {{"result", ok ? "ok" : "error"}}},
                   ok == worked ? 1 : 0);
  }
  metrics_.set({"reprieve_policy_last_reload_successful", "0 while the source holds a bad policy."},
               worked ? 1 : 0);
}

void PolicySource::adopt(Policy next) {
  gauges_.add({"reprieve_policy_info",
               "The policy in force.",
               {{"hash", next.hash}, {"mode", std::string(name_of(next.defaults.mode))}}},
              1);
  gauges_.add({"reprieve_policy_hold", "1 if the policy has hold: true anywhere."},
              next.holds_any());
  auto policy = std::make_shared<const Policy>(std::move(next));
  std::unique_lock lock(mutex_);
  policy_.swap(policy);  // The old one is freed outside the lock, so that no review waits for that.
  lock.unlock();
  gauges_.show();
  count_reload(true);
}

void PolicySource::offer(const Reading& reading) {
  if (std::exchange(offered_, reading) == reading) return;
  try {
    if (!reading.error.empty()) throw InputError(reading.error);
    adopt(parse_policy(reading.text, features_));
    log_info("policy loaded", {{"source", source_}, {"hash", current()->hash}});
  } catch (const InputError& error) {
    if (!current()) throw InputError(error.in(source_));
    count_reload(false);
    log_error("bad policy; the last good one stays", {{"error", error.in(source_)}});
  }
}

bool PolicySource::is_stale_for_caller() {
  Watch seen = watch_;
  if (seen == Watch::kUnanswered) watch_.compare_exchange_strong(seen, Watch::kCalled);
  return seen != Watch::kCurrent;
}

void PolicySource::note_broken_watch(const ApiError& error) {
  const Watch was = watch_;
  // If the API server did answer, every replica gets the same answer, so this one stays ready.
  if (error.status() != 0) {
    watch_ = Watch::kRefused;
  } else if (was < Watch::kUnanswered) {
    watch_ = Watch::kUnanswered;
  } else if (was == Watch::kCalled) {
    watch_ = Watch::kFailedOnce;
  } else if (was == Watch::kFailedOnce) {
    watch_ = Watch::kCutOff;
    log_warning("not ready: the API server calls, but cannot be reached");
  }
}

void PolicySource::follow_file(const std::string& path) {
  source_ = path;
  // Reading by name, and comparing the text, sees through any swap of symlinks.
  const auto read = [path]() -> Reading {
    try {
      return {read_file(path, kMaxPolicyBytes)};
    } catch (const InputError& error) {
      return {.error = error.what()};
    }
  };
  offer(read());
  // A pipe has nothing more to say, and opening it again could wait for ever.
  if (path == "-" || std::filesystem::is_fifo(path)) return;
  follower_ = std::jthread([this, read](const std::stop_token& stop) {
    // A half-written file can be a valid policy, so a file counts only when it reads the same
    // twice.
    for (Reading previous = *offered_; sleep_for(300ms, stop);) {
      const Reading reading = read();
      if (std::exchange(previous, reading) == reading) offer(reading);
    }
  });
}

void PolicySource::follow_config_map(Api& api, const ObjectName& name,
                                     const std::stop_token& stop) {
  config_map_ = name;
  source_ = "ConfigMap " + name.text() + ", " + std::string(kPolicyKey);
  const auto read = [](Json object) -> Reading {
    if (!object) return {.error = "the ConfigMap does not exist"};
    const Json text = object["data"][kPolicyKey];
    return text ? Reading{text.string()} : Reading{.error = "the ConfigMap has no such key"};
  };
  for (std::string last_error; !current();) {
    try {
      offer(read(api.find(
          {.path = core_path("configmaps", name.ns, name.name), .timeout = 10s, .stop = stop})));
    } catch (const ApiError& error) {
      if (std::exchange(last_error, error.what()) != error.what())
        log_warning("waiting for the policy", {{"source", source_}, {"error", error.what()}});
      if (!sleep_for(1s, stop)) return;
    }
  }
  const auto changed = [this, read](Json object) {
    is_listed_ = true;
    offer(read(object));
  };
  const auto listed = [this, changed] {
    if (!is_listed_) changed({});
  };
  const auto broken = [this](const ApiError& error, bool is_news) {
    note_broken_watch(error);
    if (is_news)
      log_warning("cannot watch the policy", {{"source", source_}, {"error", error.what()}});
  };
  follower_ = start_following(api, only_named(core_path("configmaps", name.ns), name.name),
                              {.listing = [this] { is_listed_ = false; },
                               .changed = changed,
                               .deleted = [changed](Json) { changed({}); },
                               .listed = listed,
                               .current = [this] { watch_ = Watch::kCurrent; },
                               .broken = broken,
                               .lists_after_break = true,
                               .watch_time = 10s});  // So that a lost API server is noticed soon.
}

}  // namespace reprieve
