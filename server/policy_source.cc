#include "server/policy_source.h"

#include <filesystem>

#include "kube/client/watch.h"
#include "server/log.h"
#include "server/review.h"

namespace reprieve {

using namespace std::chrono_literals;

void PolicySource::offer(const Reading& reading) {
  if (std::exchange(offered_, reading) == reading) return;
  try {
    if (!reading.error.empty()) throw InputError(reading.error);
    auto policy = std::make_shared<const Policy>(parse_policy(reading.text, features_));
    policy_.set(policy);
    metrics_.policy_loaded(*policy);
    log_info("policy loaded", {{"source", source_}, {"hash", policy->hash}});
  } catch (const InputError& error) {
    if (!current()) throw InputError(error.in(source_));
    metrics_.policy_rejected();
    log_error("bad policy; the last good one stays", {{"error", error.in(source_)}});
  }
}

void PolicySource::use_defaults() {
  policy_.set(std::make_shared<const Policy>());
  metrics_.policy_loaded(*current());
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
    // The start of a file that is being written can be a valid policy, so it must read the same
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
      const auto body = api.find(
          {.path = core_path("configmaps", name.ns, name.name), .timeout = 10s, .stop = stop});
      offer(read(JsonParser().parse(body.value_or("null"))));
    } catch (const ApiError& error) {
      if (std::exchange(last_error, error.what()) != error.what())
        log_warning("waiting for the policy", {{"source", source_}, {"error", error.what()}});
      if (!sleep_for(1s, stop)) return;
    }
  }
  follower_ = std::jthread([this, &api, name, read](const std::stop_token& own_stop) {
    bool seen = false;
    std::string last_error;
    follow(api, only_named(core_path("configmaps", name.ns), name.name),
           {.listing = [&] { seen = false; },
            .changed =
                [&](Json object) {
                  seen = true;
                  offer(read(object));
                },
            .deleted = [&](Json) { offer(read({})); },
            .listed =
                [&] {
                  if (!seen) offer(read({}));
                },
            .current =
                [&] {
                  may_be_stale_ = false;
                  last_error.clear();
                },
            .broken =
                [&](const std::exception& error) {
                  may_be_stale_ = true;
                  if (std::exchange(last_error, error.what()) == error.what()) return;
                  log_warning("cannot watch the policy",
                              {{"source", source_}, {"error", error.what()}});
                },
            .lists_after_break = true,
            // So that a lost API server is noticed soon.
            .watch_time = 10s},
           own_stop);
  });
}

}  // namespace reprieve
