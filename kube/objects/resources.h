// Reprieve's own resources, Pause and Outage, as JSON.
#pragma once

#include "base/json.h"
#include "policy/model/outage.h"
#include "policy/model/pause.h"

namespace reprieve {

inline constexpr std::string_view kGuardResources = "eviction.reprieve/v1";

// The API server's admission policy skips the Pauses that have this label. Its value is the Unix
// time at which the leader put it on.
inline constexpr std::string_view kEndedPauseLabel = "reprieve/ended";
// The Pause's generation when it got that label, so that a later edit of the spec shows.
inline constexpr std::string_view kEndedGenerationAnnotation = "reprieve/ended-generation";

// Throws FieldError, but only for an object that the chart's CustomResourceDefinition would refuse.
Pause read_pause(Json object);

// A new object, labelled as Reprieve's.
std::string pause_object(const Pause& pause);
// A JSON Patch that adds an entry to `except`. It fails if the Pause's spec has changed, but not if
// only the leader has written its status.
std::string exception_patch(const Pause& pause, bool has_list, const PauseSelection& entry);

// An Outage has this label, with its node's uid as the value, until it ends.
inline constexpr std::string_view kOpenOutageLabel = "reprieve/open-for";

// Throws FieldError.
Outage read_outage(Json object);
std::string outage_object(const Outage& outage);

// A merge patch that gives a Node of that version these taints, and dates an early one.
std::string taints_patch(const Node& node, const std::string& resource_version);

}  // namespace reprieve
