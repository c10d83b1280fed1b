// Small algorithms that C++20 lacks.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace reprieve {

template <typename Items, typename Value, typename Member = std::identity>
bool contains(const Items& items, const Value& value, Member member = {}) {
  return std::ranges::find(items, value, member) != std::ranges::end(items);
}

// Null if no item passes.
template <typename Items, typename Test>
auto* first_that(Items&& items, Test passes) {
  const auto found = std::ranges::find_if(items, passes);
  return found == std::ranges::end(items) ? nullptr : &*found;
}

// The first item whose `member` has that value, or null.
template <typename Items, typename Value, typename Member>
auto* first_with(Items&& items, const Value& value, Member member) {
  return first_that(items, [&](const auto& item) { return std::invoke(member, item) == value; });
}

// A copy of the map's value for that key. If it has none: null, zero or empty.
template <typename Map, typename Key>
typename Map::mapped_type value_in(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type() : found->second;
}

// A vector with what `make` makes of each item.
template <typename Items, typename Make>
auto mapped(const Items& items, Make make) {
  std::vector<std::decay_t<std::invoke_result_t<Make, decltype(*std::begin(items))>>> made;
  made.reserve(std::size(items));
  for (const auto& item : items) made.push_back(std::invoke(make, item));
  return made;
}

// A vector with the items that pass.
template <typename Items, typename Test>
auto filtered(const Items& items, Test passes) {
  std::vector<std::ranges::range_value_t<const Items>> kept;
  std::ranges::copy_if(items, std::back_inserter(kept), passes);
  return kept;
}

}  // namespace reprieve
