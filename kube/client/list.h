// Reading a whole collection once.
#pragma once

#include <functional>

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

}  // namespace reprieve
