// A sequence of actions: made from a seed, played, and shrunk.
#pragma once

#include <vector>

#include "tests/sim/scene.h"

namespace reprieve::sim {

class World;

struct Action {
  void (*run)(World&, Dice&);
  uint64_t dice;
  // If set, it waits for this many of Reprieve's requests, and comes just before the next.
  std::optional<size_t> after_requests;
};

struct Sequence {
  Setup setup;
  std::vector<Action> actions;
};

Sequence make_sequence(uint64_t seed);
std::optional<Failure> play(const Sequence& sequence, std::string* trace = nullptr,
                            Tally* tally = nullptr);
// As little of it as still fails in that way.
Sequence shrink(Sequence sequence, std::string_view kind);

}  // namespace reprieve::sim
