// The Outage resources of the simulated API server.
#pragma once

#include <map>
#include <string>

namespace reprieve::sim {

class OutageStore {
 public:
  bool denied = false;

  void restore(const OutageStore& backup) { objects_ = backup.objects_; }
  void apply(const std::string& name, const std::string& object) { objects_[name] = object; }
  void erase(const std::string& name) { objects_.erase(name); }

  // `selector` is `KEY`, `!KEY` or `KEY=VALUE`, for the one label that an open Outage has.
  std::string list(std::string_view selector) const {
    const bool lacking = selector.starts_with('!');
    std::string label = '"' + std::string(selector.substr(lacking ? 1 : 0)) + '"';
    if (const size_t equals = label.find('='); equals != std::string::npos)
      label.replace(equals, 1, "\":\"");
    std::string items;
    for (const auto& [name, object] : objects_) {
      if ((object.find(label) == std::string::npos) == lacking)
        items.append(items.empty() ? "" : ",") += object;
    }
    return R"({"kind":"OutageList","items":[)" + items + "]}";
  }

 private:
  std::map<std::string, std::string> objects_;
};

}  // namespace reprieve::sim
