#include "kube/objects/stray_keys.h"

#include "policy/model/near_miss.h"

namespace reprieve {

void add_stray_keys(Json object, const Field& path, Subject& subject) {
  constexpr size_t kMostStrayKeys = 16;
  const Json metadata = object["metadata"];
  if (!metadata.is_object()) return;
  for (const std::string_view map : {"labels", "annotations"}) {
    const Json keys = metadata[map];
    if (!keys.is_object()) continue;
    const bool read_there = map == "annotations" && path == subject.template_path;
    keys.each_member([&](std::string_view key, Json /*value*/) {
      if (key == kStateAnnotation || subject.stray_keys.size() == kMostStrayKeys) return;
      const std::string_view meant = annotation_meant_by(key);
      if (meant.empty() || (read_there && key == meant)) return;
      Field& field = subject.stray_keys.emplace_back(path);
      field.insert(field.end(), {"metadata", std::string(map), std::string(key)});
    });
  }
}

}  // namespace reprieve
