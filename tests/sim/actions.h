// The things that can happen to a world. Each draws its details from dice of its own, and does
// nothing if it cannot, so any action can be left out of a sequence.
#pragma once

#include "tests/sim/world.h"

namespace reprieve::sim {

struct ActionKind {
  void (*run)(World&, Dice&);
  int weight;
  // It only talks to the API server, so it can fall between two requests of a process.
  bool interleaves;
};

std::span<const ActionKind> tenant_actions();
std::span<const ActionKind> cluster_actions();

std::span<const ActionKind> guard_actions();

void resume_all(World& world);
void create_pod(World& world, Dice& dice);
void replace_lost_pod(World& world, Dice& dice);
void first_policy(World& world, Dice& dice);
void fail_node(World& world, Dice& dice);
void fail_node_at(World& world, size_t index, Dice& dice);
void create_pod_on(World& world, size_t slot, size_t node);
void pass_time(World& world, Dice& dice);
void bind_pod(World& world, size_t slot, size_t node);
// Its conditions change, and those of its pods. Its taints stay.
void set_ready(World& world, size_t index, std::string_view ready, bool kubelet_reports = true);
void remove_condition_taints(World& world, size_t index);
// It is Ready, and has no NoExecute taint but the guard's own fence.
void heal_node(World& world, size_t index);

// Mostly the first, so that the actions of a sequence meet.
size_t some_slot(Dice& dice);
size_t some_node(Dice& dice);

}  // namespace reprieve::sim
