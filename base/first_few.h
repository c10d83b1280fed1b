// A list in a message, cut short.
#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>

namespace reprieve {

// As in "a,b and 3 more".
template <typename Names>
std::string first_few(const Names& names, size_t most, std::string_view separator = ",") {
  const size_t shown = std::min(most, names.size());
  const auto end = std::next(names.begin(), static_cast<ptrdiff_t>(shown));
  return fmt::format("{}{}", fmt::join(names.begin(), end, separator),
                     shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

}  // namespace reprieve
