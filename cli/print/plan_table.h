// What a command that writes is about to do, for the person who is asked.
#pragma once

#include "cli/print/output.h"
#include "control/inspect/claims_and_budgets.h"
#include "policy/timing/plan.h"

namespace reprieve {

// What should be known of one pod's change before agreeing to it.
enum class Caution : uint8_t { kEvictedNow, kSooner, kAuthorsHold, kStaysTerminating, kPaused };
inline constexpr std::array<std::string_view, 5> kCautionNames{
    "evicted-now", "sooner", "authors-hold", "stays-terminating", "paused"};
using Cautions = std::set<Caution>;

Cautions cautions_of(const LivePod& pod, const Plan& plan, const ClusterView& view,
                     Volumes& volumes, Time now);

Columns plan_columns();
Columns::Row plan_row(const LivePod& pod, const Plan& plan, const Cautions& cautions, Time now);

// The sentence under the table.
void print_caution(Caution caution, size_t pods);

}  // namespace reprieve
