// What the webhook, the reconciler and the plugin keep of each namespace.
#pragma once

#include "control/cache/named_cache.h"
#include "kube/objects/objects.h"

namespace reprieve {

using NamespaceCache = NamedCache<Namespace, read_namespace>;

}  // namespace reprieve
