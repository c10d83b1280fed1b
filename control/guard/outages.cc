#include "control/guard/outages.h"

#include "kube/client/list.h"
#include "kube/objects/resources.h"

namespace reprieve {
namespace {

std::string outage_path(const std::string& name = "") {
  return group_path(kGuardResources, "outages", "", name);
}

}  // namespace

void visit_outages(Api& api, const Call& terms, const std::string& selector, ListFrom from,
                   const std::function<void(Json)>& visit, const OnUnreadable& unreadable) {
  const std::string path = with_query(
      outage_path(),
      {{"labelSelector", selector}, {"resourceVersion", from == ListFrom::kCache ? "0" : ""}});
  list(api, terms.at(path), visit, unreadable);
}

std::vector<Outage> list_open_outages(Api& api, const Call& terms, ListFrom from) {
  std::vector<Outage> open;
  visit_outages(api, terms, std::string(kOpenOutageLabel), from, [&](Json object) {
    if (Outage outage = read_outage(object); !outage.ended) open.push_back(std::move(outage));
  });
  return open;
}

OutageRef find_outage(Api& api, const Node& node, const Call& terms) {
  OutageRef found;
  const std::string selector = std::string(kOpenOutageLabel) + '=' + node.uid;
  visit_outages(api, terms, selector, ListFrom::kCache, [&](Json object) {
    Outage outage = read_outage(object);
    if (outage.is_open() && outage.matches(node) && outage.is_verifiable())
      found = std::make_shared<const Outage>(std::move(outage));
  });
  return found;
}

void store_outage(Api& api, const Outage& outage, Call terms) {
  terms.waits_if_busy = false;
  const std::string path =
      with_query(outage_path(outage.name), {{"fieldManager", "reprieve"}, {"force", "true"}});
  api.send(terms.write("PATCH", path, outage_object(outage), "application/apply-patch+yaml"));
}

void delete_outage(Api& api, const std::string& name, Call terms) {
  terms.waits_if_busy = false;
  unless_status(404, [&] { api.send(terms.write("DELETE", outage_path(name))); });
}

}  // namespace reprieve
