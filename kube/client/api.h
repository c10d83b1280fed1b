// The Kubernetes API, as narrow as it can be, so that tests can stand in for it.
#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <utility>

#include "base/duration.h"
#include "base/io.h"
#include "base/json.h"

namespace reprieve {

// One segment of a path, or one value of a query.
std::string url_escape(std::string_view text);

// Adds the parameters whose value is not empty.
std::string with_query(std::string path,
                       std::initializer_list<std::pair<std::string_view, std::string_view>> query);

// The name of a namespaced object.
struct ObjectName {
  std::string ns;
  std::string name;

  // Reads NS/NAME. Throws InputError.
  static ObjectName parse(std::string_view text);
  std::string text() const { return ns + '/' + name; }
};

// "/api/v1/namespaces/NS/pods/NAME", without the parts that are empty.
std::string core_path(std::string_view resource, std::string_view ns = {},
                      std::string_view name = {});
// The same for a group's version, such as "apps/v1".
std::string group_path(std::string_view version, std::string_view resource,
                       std::string_view ns = {}, std::string_view name = {});
std::string lease_path(const ObjectName& lease);

// Far above what the API server stores, even with every character escaped.
inline constexpr size_t kLargestObject = size_t{64} << 20U;

class ApiError : public std::runtime_error {
 public:
  ApiError(int status, const std::string& message, std::string body = {},
           Clock::duration retry_after = {})
      : std::runtime_error(message),
        status_(status),
        body_(std::move(body)),
        retry_after_(retry_after) {}
  // The HTTP status, or 0 if there was no answer.
  int status() const { return status_; }
  const std::string& body() const { return body_; }
  // How long the server asked to be left alone.
  Clock::duration retry_after() const { return retry_after_; }

  // The message of the cause with this reason, if the body is a Status that has one.
  std::optional<std::string> cause(std::string_view reason) const;

 private:
  int status_;
  std::string body_;
  Clock::duration retry_after_;
};

inline constexpr std::string_view kJsonPatch = "application/json-patch+json";
inline constexpr std::string_view kMergePatch = "application/merge-patch+json";
inline constexpr std::string_view kStrategicMergePatch = "application/strategic-merge-patch+json";

inline constexpr std::chrono::seconds kUsualTimeout{60};

// A call may be sent again after a lost answer, so a write must be conditional or safe to repeat.
struct Call {
  std::string path;
  std::string_view method = "GET";
  std::string body;
  std::string_view content_type = "application/json";
  // For all attempts together.
  Clock::duration timeout = kUsualTimeout;
  // How often to try when the server cannot be reached.
  int attempts = 4;
  std::stop_token stop;
  // If set, is called when a 200 begins to arrive.
  std::function<void()> accepted;
  // If set, takes the body of a 200 piece by piece, and returns false to hang up. Once it has been
  // given anything, the call is not sent again.
  std::function<bool(std::string_view)> receive;
  // If set, is called when a 200 has begun and then nothing has come for a moment.
  std::function<void()> quiet;
  // Whether a 429 is tried again until the time is up.
  bool waits_if_busy = true;

  // A read of `target` on these terms.
  Call at(std::string target) const {
    Call call = *this;
    call.path = std::move(target);
    return call;
  }

  // A write to `target` on these terms.
  Call write(std::string_view verb, std::string target, std::string text = "",
             std::string_view type = "application/json") const {
    Call call = at(std::move(target));
    call.method = verb;
    call.body = std::move(text);
    call.content_type = type;
    return call;
  }
};

struct Answer {
  std::string body;
  std::vector<std::string> warnings;
};

// Any thread may call.
class Api {
 public:
  virtual ~Api() = default;

  // Throws ApiError unless the status is 2xx, and whatever the call's callbacks throw.
  virtual Answer send(const Call& call) = 0;
  // The time on the API server's clock, which every deadline is on.
  virtual Time now() const = 0;

  // The object in the answer. These throw InputError too. `find` gives null on a 404.
  JsonDocument get(const Call& call) { return JsonDocument(send(call).body); }
  JsonDocument find(const Call& call);
  // If there is no such object, this first creates it with only a name, by server-side apply,
  // which RBAC can limit to that name.
  JsonDocument find_or_create(const Call& read, std::string_view api_version, std::string_view kind,
                              std::string_view name);
};

// What `read` returns, or nothing if one of its calls fails with that status. If `read` returns no
// value, this says whether it worked.
template <typename Read>
auto unless_status(int status, Read read) {
  if constexpr (std::is_void_v<decltype(read())>) {
    const auto worked = [&] {
      read();
      return true;
    };
    return unless_status(status, worked).has_value();
  } else {
    try {
      return std::make_optional(read());
    } catch (const ApiError& error) {
      if (error.status() != status) throw;
      return std::optional<decltype(read())>();
    }
  }
}

// The same where RBAC may forbid a call.
template <typename Read>
auto unless_forbidden(Read read) {
  return unless_status(403, read);
}

// Calls `write` again if it fails with that status, up to `tries` times in all.
template <typename Write>
void again_on(int status, int tries, Write write) {
  while (--tries > 0) {
    if (unless_status(status, write)) return;
  }
  write();
}

}  // namespace reprieve
