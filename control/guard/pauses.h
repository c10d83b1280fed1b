// The cluster's Pauses. Each call throws ApiError and InputError.
#pragma once

#include "kube/client/api.h"
#include "policy/model/pause.h"

namespace reprieve {

// For this long an act may rest on a list of pauses. After it, another may have begun.
inline constexpr Time kPausesStayFresh = 2;

// Read afresh, since a watch that lags would let a paused pod go. Ended ones come too. Nothing if
// the cluster has no such resource. `terms` gives the timeout, the attempts and the stop.
std::optional<Pauses> list_pauses(Api& api, Call terms = {});

// Returns the Pause of that name: an older one if the name was taken.
Pause create_pause(Api& api, const Pause& pause, Call terms = {});

// Marks it ended now.
void resume_pause(Api& api, const Pause& pause, const std::string& user);

// Writes `ended` and the counts, unless it has changed since it was read.
void write_pause_status(Api& api, const Pause& pause, const std::stop_token& stop);
// Writes `ended` and `healthy`, on the same condition.
void mark_healthy(Api& api, const Pause& pause, const std::stop_token& stop);
void delete_pause(Api& api, const Pause& pause, const std::stop_token& stop);

// Who the API server takes the caller for. Empty if it does not say.
std::string own_user_name(Api& api);

}  // namespace reprieve
