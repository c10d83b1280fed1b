#include "control/cache/controller_manager.h"

namespace reprieve {

bool lease_has_lapsed(Json spec, Time now) {
  const Time ends =
      spec["renewTime"].time().value_or(0) + spec["leaseDurationSeconds"].integer().value_or(0);
  return spec["holderIdentity"].text().empty() || ends + kClockSkew < now;
}

ControllerManager read_controller_manager(Api& api, Call terms) {
  terms.path = lease_path({"kube-system", "kube-controller-manager"});
  const auto body = api.find(terms);
  if (!body) return {};
  JsonParser parser;
  const Json spec = parser.parse(*body)["spec"];
  return {spec["acquireTime"].time().value_or(0), lease_has_lapsed(spec, api.now())};
}

}  // namespace reprieve
