// What a check reports.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace reprieve {

enum class Code {
  kTimerRunning,
  kShadowed,
  kOverflow,
  kNegative,
  kOutOfBounds,
  kBadAnnotation,
  kInvalid,
  // These warn by default.
  kNeverMatches,
  kLooksBuiltin,
  kRescheduleLoop,
  kDeschedulerAnnotation,
  kUnknownTaint,
  kMisplaced,
  kNeverLeaves,  // It is ignored by default.
  // The rest are not checks, so a policy cannot set them.
  kLookupFailed,
  kNoRoom,
  kBadPolicy,
  kProbe,
  kRestricted,
  kTooLarge,
  kPauseEnded,
  kHiddenRule,
  kUnknownKind,
  kUnknownLabel,
  kNoEffect,
};
inline constexpr size_t kCheckCount = static_cast<size_t>(Code::kLookupFailed);
inline constexpr auto kCodeNames = std::to_array<std::string_view>({"timer-running",
                                                                    "shadowed",
                                                                    "overflow",
                                                                    "negative",
                                                                    "out-of-bounds",
                                                                    "bad-annotation",
                                                                    "invalid",
                                                                    "never-matches",
                                                                    "looks-builtin",
                                                                    "reschedule-loop",
                                                                    "descheduler-annotation",
                                                                    "unknown-taint",
                                                                    "misplaced",
                                                                    "never-leaves",
                                                                    "lookup-failed",
                                                                    "no-room",
                                                                    "bad-policy",
                                                                    "probe",
                                                                    "restricted",
                                                                    "too-large",
                                                                    "pause-ended",
                                                                    "hidden-rule",
                                                                    "unknown-kind",
                                                                    "unknown-label",
                                                                    "no-effect"});
static_assert(kCodeNames.size() == static_cast<size_t>(Code::kNoEffect) + 1);
inline std::string_view name_of(Code code) { return kCodeNames.at(static_cast<size_t>(code)); }

enum class Action { kDeny, kWarn, kIgnore, kRearm, kClamp };

Field toleration_field(size_t index);
Field annotation_field(std::string_view name);

struct Finding {
  Code code;
  Field field;
  std::string text;
  // Identifies the fault without its position, so that drop_known can match it across an update.
  std::string subject;
  Action action = Action::kWarn;
  // Used in a warning that `text` would make too long.
  std::string short_text;

  // One line: "[code] field: text". A warning is cut to the API server's 256 characters.
  std::string message() const;
};
using Findings = std::vector<Finding>;

void append(Findings& all, Findings more);
// Removes the faults that the object had before this write.
void drop_known(Findings& findings, const Findings& before);
// Puts denials first, keeps the first ten findings, and counts the rest in one more.
void cap_findings(Findings& findings);

}  // namespace reprieve
