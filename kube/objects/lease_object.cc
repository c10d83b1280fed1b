#include "kube/objects/lease_object.h"

#include <algorithm>

namespace reprieve {

KubeletLease read_kubelet_lease(Json lease) {
  constexpr int64_t kKubeletsDefault = 40;
  KubeletLease read{lease["metadata"]["resourceVersion"].string(),
                    lease["spec"]["leaseDurationSeconds"].integer().value_or(kKubeletsDefault)};
  lease["metadata"]["managedFields"].each([&](Json manager) {
    read.written = std::max(read.written, manager["time"].time().value_or(0));
  });
  return read;
}

NodeReport read_node_report(Json leaders_lease) {
  const Json notes = leaders_lease["metadata"]["annotations"];
  const auto number = [&](const char* key) {
    return canonical_integer(notes[key].text()).value_or(0);
  };
  return {{number(kNodesDownAnnotation), number(kNodesCountedAnnotation)},
          parse_time(notes[kHoldsBackAnnotation].text()).value_or(0)};
}

}  // namespace reprieve
