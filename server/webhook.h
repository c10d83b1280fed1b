// Answers /mutate and /validate.
#pragma once

#include "server/http/server.h"
#include "server/policy_source.h"

namespace reprieve {

// The handlers of both paths. A review that cannot be read gets a 400 and never a denial, so that
// the configuration's failurePolicy decides. With no `api` there is no cluster, and so no guard.
// Unless it `writes_events`, an edit of an annotation is only logged. It waits as Lookups does.
HttpService::Routes webhook_routes(const PolicySource& policy, Metrics& metrics, Api* api,
                                   bool writes_events);

}  // namespace reprieve
