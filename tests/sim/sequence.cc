#include "tests/sim/sequence.h"

#include <utility>

#include "tests/sim/actions.h"

namespace reprieve::sim {

// Each sequence leaves out about half of the kinds of action, so that the others meet more often.
Sequence make_sequence(uint64_t seed) {
  Dice dice(Dice(seed).roll());
  Sequence sequence{{.reconciler = dice.one_in(2),
                     .guard = dice.one_in(2),
                     .admission_policies = dice.one_in(2),
                     .toleration_restriction = dice.one_in(4),
                     .whitelist = static_cast<int>(dice.below(3)),
                     .skew = dice.pick<Time>({0, 0, 0, -5, -2, 3, 5})}};
  sequence.setup.bare_nodes = sequence.setup.guard && dice.one_in(12);
  sequence.setup.slow_kubelets = dice.one_in(3);
  if (sequence.setup.guard) {
    sequence.setup.no_manager_lease = dice.one_in(10);
    sequence.setup.eviction_off = dice.one_in(20);
    sequence.setup.retries = dice.one_in(8);
  }
  std::vector<const ActionKind*> deck;
  for (const auto kinds : {tenant_actions(), cluster_actions()}) {
    for (const ActionKind& kind : kinds) {
      if (kind.run == fail_node || dice.one_in(2)) deck.insert(deck.end(), kind.weight, &kind);
    }
  }
  for (const ActionKind& kind : guard_actions()) {
    if (sequence.setup.guard && !dice.one_in(4)) deck.insert(deck.end(), kind.weight, &kind);
  }
  const auto add = [&](void (*run)(World&, Dice&)) {
    sequence.actions.push_back({run, dice.roll()});
  };
  if (!dice.one_in(8)) add(first_policy);
  for (size_t i = dice.below(2) + 1; i > 0; --i) add(create_pod);
  if (!dice.one_in(3)) add(fail_node);
  for (size_t i = dice.below(20) + 4; i > 0; --i) {
    if (dice.one_in(3)) add(replace_lost_pod);
    if (!dice.one_in(3)) add(pass_time);
    const ActionKind& kind = *deck[dice.below(deck.size())];
    add(kind.run);
    if (kind.interleaves && dice.one_in(10)) sequence.actions.back().after_requests = dice.below(8);
  }
  return sequence;
}

std::optional<Failure> play(const Sequence& sequence, std::string* trace, Tally* tally) {
  World world(sequence.setup, trace, tally);
  const Setup& setup = sequence.setup;
  world.scene.say(
      "reconciler={} guard={} ValidatingAdmissionPolicy={} PodTolerationRestriction={} "
      "whitelist={} skew={} bareNodes={} slowKubelets={} noManagerLease={} evictionOff={} "
      "retries={}",
      setup.reconciler, setup.guard, setup.admission_policies, setup.toleration_restriction,
      setup.whitelist, setup.skew, setup.bare_nodes, setup.slow_kubelets, setup.no_manager_lease,
      setup.eviction_off, setup.retries);
  for (const Action& action : sequence.actions) {
    const auto run = [&world, &action] {
      Dice dice(action.dice);
      action.run(world, dice);
    };
    if (action.after_requests) {
      world.ambush = {Ambush::Kind::kInterleave, *action.after_requests, run};
      continue;
    }
    run();
    world.settle();
    if (world.scene.failure) return world.scene.failure;
  }
  world.finish();
  return world.scene.failure;
}

Sequence shrink(Sequence sequence, std::string_view kind) {
  bool shrunk = true;
  const auto attempt = [&](auto simplify) {
    Sequence simpler = sequence;
    if (!simplify(simpler)) return;
    if (const auto failure = play(simpler); !failure || failure->kind != kind) return;
    sequence = std::move(simpler);
    shrunk = true;
  };
  while (std::exchange(shrunk, false)) {
    for (auto i = std::ssize(sequence.actions); i-- > 0;) {
      attempt([&](Sequence& it) {
        return std::exchange(it.actions[i].after_requests, {}).has_value();
      });
      attempt([&](Sequence& it) {
        it.actions.erase(it.actions.begin() + i);
        return true;
      });
    }
    for (const auto part :
         {&Setup::reconciler, &Setup::admission_policies, &Setup::toleration_restriction,
          &Setup::bare_nodes, &Setup::slow_kubelets, &Setup::no_manager_lease, &Setup::eviction_off,
          &Setup::retries}) {
      attempt([&](Sequence& it) { return std::exchange(it.setup.*part, false); });
    }

    attempt([](Sequence& it) { return std::exchange(it.setup.whitelist, 0) != 0; });
    attempt([](Sequence& it) { return std::exchange(it.setup.skew, 0) != 0; });
  }
  return sequence;
}

}  // namespace reprieve::sim
