// sim_tests [FIRST_SEED [COUNT [SHOWN [KIND]]]]
//
// Plays seeded sequences against a simulated cluster, and tallies the failures by kind. For each
// kind, or those that start with KIND, it shrinks the first few and prints the SHOWN shortest.
// It also prints how often each check was made, and how often an excuse kept it from being made.
// With a COUNT of 1, a sequence that passes is printed too.
//
// sim_tests spares FIRST_SEED COUNT
//
// The same for spares, which have a cluster of their own. It prints the shortest failure of each
// kind.
//
// sim_tests replay
//
// See replay.h.
#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "tests/sim/replay.h"
#include "tests/sim/sequence.h"
#include "tests/sim/spare_run.h"

namespace reprieve::sim {
namespace {

// Sequences that shrink to the same kinds of action are taken for one fault.
void print_shortest(std::string_view kind, const std::vector<uint64_t>& seeds, size_t shown) {
  std::multimap<size_t, std::string> traces;
  std::set<std::set<decltype(Action::run)>> seen;
  for (size_t i = 0; i < std::min(seeds.size(), shown * 5); ++i) {
    const Sequence shrunk = shrink(make_sequence(seeds[i]), kind);
    std::set<decltype(Action::run)> kinds;
    for (const Action& action : shrunk.actions) kinds.insert(action.run);
    if (!seen.insert(kinds).second) continue;
    std::string trace = fmt::format("\n{}, seed {}\n", kind, seeds[i]);
    const auto failure = play(shrunk, &trace);
    traces.emplace(trace.size(), trace + "FAILS: " + failure.value().text + "\n");
  }
  for (auto each = traces.begin(); each != traces.end() && shown-- > 0; ++each) {
    fmt::print("{}", each->second);
  }
}

// Returns how many excuses applied too often. A short run's shares are mostly chance.
int print_tally(const Tally& tally, bool is_long) {
  int too_common = 0;
  for (const auto& [what, count] : tally) {
    if (count.asked == 0) fmt::print("{:9} {}\n", count.times, what);
  }
  fmt::print("\n  excused of checks   share  limit\n");
  for (const auto& [why, count] : tally) {
    if (count.asked == 0) continue;
    const double percent =
        100 * static_cast<double>(count.times) / static_cast<double>(count.asked);
    const bool is_over = is_long && percent > count.most_percent;
    too_common += is_over ? 1 : 0;
    fmt::print("{:9} {:9} {:6.2f}% {:5}% {}{}\n", count.times, count.asked, percent,
               count.most_percent, why, is_over ? ": TOO OFTEN" : "");
  }
  return too_common;
}

int run_seeds(uint64_t first, uint64_t count, size_t shown, std::string_view only) {
  std::map<std::string_view, std::vector<uint64_t>> failures;
  size_t failed = 0;
  std::string trace;
  Tally tally;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const auto failure = play(make_sequence(seed), count == 1 ? &trace : nullptr, &tally);
    if (failure) {
      failures[failure->kind].push_back(seed);
      ++failed;
      fmt::print(stderr, "seed {}: {}\n", seed, failure->kind);
    }
    if (const uint64_t played = seed - first + 1; played % 50'000 == 0)
      fmt::print(stderr, "{} played\n", played);
  }
  if (failed == 0) fmt::print("{}", trace);
  for (const auto& [kind, seeds] : failures) {
    if (kind.starts_with(only)) print_shortest(kind, seeds, shown);
  }
  const int too_common = print_tally(tally, count >= 10'000);
  fmt::print("\n{} of {} sequences from seed {} failed\n", failed, count, first);
  for (const auto& [kind, seeds] : failures) {
    fmt::print("{:8} {}, first at seed {}\n", seeds.size(), kind, seeds.front());
  }
  return failed == 0 && too_common == 0 ? 0 : 1;
}

int run_spare_seeds(uint64_t first, uint64_t count) {
  std::map<std::string_view, std::string> shortest;
  size_t failed = 0;
  Tally tally;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    std::string trace = fmt::format("\nseed {}\n", seed);
    const auto failure = spares::play_with_each_crash(seed, trace, tally);
    if (!failure) continue;
    ++failed;
    fmt::print(stderr, "seed {}: {}\n", seed, failure->kind);
    trace += "FAILS: " + failure->text + '\n';
    std::string& known = shortest[failure->kind];
    if (known.empty() || trace.size() < known.size()) known = trace;
  }
  for (const auto& [kind, trace] : shortest) fmt::print("{}", trace);
  const int too_common = print_tally(tally, count >= 500);
  fmt::print("\n{} of {} sequences from seed {} failed\n", failed, count, first);
  return failed == 0 && too_common == 0 ? 0 : 1;
}

}  // namespace
}  // namespace reprieve::sim

int main(int argc, char** argv) try {
  std::vector<std::string_view> words{"1", "3000", "1", ""};
  std::copy_n(argv + 1, std::min<size_t>(argc - 1, words.size()), words.begin());
  if (argc == 2 && words[0] == "replay") return reprieve::sim::replay_histories();
  const auto number = [&](size_t i) { return reprieve::canonical_integer(words[i]).value_or(-1); };
  if (argc == 4 && words[0] == "spares" && number(1) >= 0 && number(2) > 0)
    return reprieve::sim::run_spare_seeds(number(1), number(2));
  if (argc > 5 || number(0) < 0 || number(1) < 1 || number(2) < 0) {
    fmt::print(stderr, "usage: sim_tests [FIRST_SEED [COUNT [SHOWN [KIND]]]]\n");
    return 2;
  }
  return reprieve::sim::run_seeds(number(0), number(1), number(2), words[3]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "sim_tests: %s\n", error.what());
  return 2;
}
