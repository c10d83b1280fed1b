// Editing a pod's settings without caring whether it is held, within what the API server allows.
#pragma once

#include <set>

#include "policy/model/pod.h"

namespace reprieve {

// What the PodTolerationRestriction plugin lets a pod have. It runs on every write, so a pod that
// is stored with a list that it would change can no longer be edited, or lose its finalizers.
struct TolerationLimits {
  // The plugin drops each toleration that another covers.
  bool merged = false;
  // Each toleration must be covered by one of these, unless there is none.
  std::span<const Toleration> whitelist;

  // Infers the limits from the pod and its namespace. `ns` may be null, and must outlive the
  // result.
  static TolerationLimits of(const Pod& pod, const Namespace* ns);

  bool any() const { return merged || !whitelist.empty(); }
  // How many of these the plugin would drop or refuse.
  size_t faults_in(std::span<const Toleration> tolerations) const;
  bool worsens(std::span<const Toleration> before, std::span<const Toleration> after) const {
    const size_t faults = faults_in(after);
    return faults > 0 && faults > faults_in(before);
  }
  // Gives each entry that the plugin would drop a second more than whatever covers it.
  void uncover(Tolerations& tolerations) const;
  // For each of these, whether it may lose its seconds while the others keep or lose theirs.
  std::vector<bool> may_be_forever(std::span<const Toleration> tolerations) const;
};

// Whether the pod's state names a time that is missing from its tolerations, as it does when the
// plugin has dropped an entry of Reprieve's and the webhook is called again.
bool lost_an_entry(const Pod& pod);

// A hold or a retime suspends a pod: it takes the seconds off the tolerations and saves them in the
// state. A draft puts the seconds back, so that they can be read and edited. settings() takes them
// off again if the pod is still suspended.
struct Draft {
  explicit Draft(const EvictionSettings& settings, TolerationLimits within = {})
      : Draft(settings, *settings.state, within) {}
  Draft(EvictionSettings settings, State known_state, TolerationLimits within = {});

  // The settings as they are with no hold and no retime.
  EvictionSettings resting;
  State state;
  TolerationLimits limits;
  // The taints whose time the limits did not allow.
  std::set<std::string> not_given;

  // Makes `time` apply to `taint`, by editing the toleration that decides it or adding one. A
  // wildcard is never edited. Later entries that the edited one shadows get the same time. Returns
  // false, and changes nothing, if the limits do not allow the edit or it would undo part of a
  // hold.
  bool give(const Taint& taint, EvictAfter time);
  // Like `give`, and records the time in the state as Reprieve's.
  void set(std::string_view key, EvictAfter time);
  // Records a time in the state as one that the policy must not replace.
  void record_chosen(std::string_view key, EvictAfter time);

  // What to write on the pod.
  EvictionSettings settings() const&;
  EvictionSettings settings() &&;
  // A sentence on what `written`, the result of settings(), lacks because of the limits. Empty if
  // it lacks nothing.
  std::string unmet(const EvictionSettings& written) const;
};

// The tolerations as they would be with no hold and no retime.
Tolerations resting_tolerations(const EvictionSettings& settings);

// Gives the seconds of the first entry to the later ones for its key that it shadows.
void follow_first(std::span<Toleration> entries);

// Whether the hold annotation says one thing and the tolerations another.
bool hold_disagrees(const EvictionSettings& settings);

}  // namespace reprieve
