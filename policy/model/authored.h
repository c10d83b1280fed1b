// What a pod's author had, and who changed it. Both are kept in `reprieve/state`.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "base/duration.h"

namespace reprieve {

class Json;

using TimeByTaint = std::map<std::string, EvictAfter, std::less<>>;

// A value that is no longer `is` was edited since, and that edit is the author's.
template <typename Value>
struct Replaced {
  std::optional<Value> was;
  std::optional<Value> is;

  bool operator==(const Replaced&) const = default;
};

// Which NoExecute toleration: its pattern, and how many later ones have the same. Reprieve and
// other tools put their entries in front, which leaves that number as it was.
using TolerationPlace = std::pair<std::string, int64_t>;

// It holds what `hold`, `release`, `set` and edits of the two annotations replaced.
struct Authored {
  // Nothing if it was never changed and has no effect, or if a release that kept no record saw it.
  std::optional<Replaced<std::string>> evict;
  std::optional<Replaced<std::string>> evict_after;

  struct Times {
    std::map<TolerationPlace, Replaced<int64_t>> seconds;
    // The state's fields of these names.
    TimeByTaint set;
    TimeByTaint kept;
    TimeByTaint overridden;

    bool operator==(const Times&) const = default;
  };
  std::optional<Times> times;

  bool operator==(const Authored&) const = default;
};

// The last of those changes, or the last `undo`.
struct LastChange {
  static constexpr std::string_view kUndo = "undo";
  static constexpr std::string_view kAnnotate = "annotate";
  static constexpr size_t kLongestText = 200;

  std::string command;
  Time at = 0;
  std::string by;
  std::string reason;

  bool operator==(const LastChange&) const = default;
};

// These throw InputError.
TimeByTaint read_times(Json members);
Authored read_authored(Json object);
LastChange read_last_change(Json object);

nlohmann::ordered_json authored_json(const Authored& authored);
nlohmann::ordered_json last_change_json(const LastChange& change);

}  // namespace reprieve
