// The cluster's stored Outages. Each call throws ApiError and InputError, and a 404 means that the
// cluster has no such resource. `terms` gives the timeout, the attempts and the stop.
#pragma once

#include <functional>

#include "kube/client/list.h"
#include "policy/model/outage.h"

namespace reprieve {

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
