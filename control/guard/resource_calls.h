// The cluster's Pauses and Outages. Each call throws ApiError and InputError, and a 404 means that
// the cluster has no such resource. `terms` gives the timeout, the attempts and the stop.
#pragma once

#include <functional>

#include "kube/client/api.h"
#include "kube/client/list.h"
#include "policy/model/outage.h"
#include "policy/model/pause.h"

namespace reprieve {

inline constexpr const char* kPausesPath = "/apis/eviction.reprieve/v1/pauses";

// For this long an act may rest on a list of pauses. After it, another may have begun.
inline constexpr Time kPausesStayFresh = 2;

// Whether Pauses and Outages are served. Any user may ask, whereas a list of them is forbidden
// whether or not they are.
bool has_guard_resources(Api& api);

// Read afresh, since a watch that lags would let a paused pod go. Ended Pauses come too, unless the
// label selector leaves them out. Nothing if the cluster has no such resource.
std::optional<Pauses> list_pauses(Api& api, const Call& terms = {},
                                  const std::string& selector = "");
Pause get_pause(Api& api, const std::string& name);

// Fails with a 409 if the name is taken.
Pause create_pause(Api& api, const Pause& pause, const Call& terms = {}, bool dry_run = false);

// Marks it ended now.
void resume_pause(Api& api, const Pause& pause, const std::string& user);
// Does nothing if its `except` has that entry already.
void add_exception(Api& api, const Pause& pause, const PauseSelection& entry);

// Writes for the caller to send. Each fails with a 409 if the Pause has changed since it was read.
Call status_patch(const Pause& stored, const Pause& wanted);
// With no time, it takes the label off.
Call ended_label_patch(const Pause& pause, std::optional<Time> now);
Call deletion_of(const Pause& pause);

// Who the API server takes the caller for. Empty if it does not say.
std::string own_user_name(Api& api);

// The API server's cache may lag a little, but etcd would read every Outage to apply a selector.
enum class ListFrom : uint8_t { kEtcd, kCache };

// Those that cannot be read are left out.
std::vector<Outage> list_open_outages(Api& api, const Call& terms, ListFrom from);
// Open and ended ones, or those that the label selector takes. One may come twice.
void visit_outages(Api& api, const Call& terms, const std::string& selector, ListFrom from,
                   const std::function<void(Json)>& visit,
                   const OnUnreadable& unreadable = skip_unreadable);

// The node's open record, if the node still matches it. It comes from the API server's cache.
OutageRef find_outage(Api& api, const Node& node, const Call& terms);

// Creates or replaces it.
void store_outage(Api& api, const Outage& outage, Call terms);
void delete_outage(Api& api, const std::string& name, Call terms);

}  // namespace reprieve
