#include "kube/client/kubeconfig_files.h"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "base/io.h"
#include "base/json_as_yaml.h"
#include "kube/client/overrides.h"

namespace reprieve {

using namespace yaml_fields;

void KubeconfigFiles::add(const std::string& file) {
  bool first = true;  // kubectl reads no other.
  try {
    read_yaml(as_yaml(read_file(file)), [&](const Yaml& document) {
      if (document.kind != Yaml::Kind::kMap) throw InputError("is not a kubeconfig", document.line);
      if (!std::exchange(first, false)) return;
      add_document({"the kubeconfig", document.line, std::make_shared<Yaml>(document)}, file);
    });
  } catch (const InputError& error) {
    throw InputError(error.in(file));
  }
}

void KubeconfigFiles::add_document(const Entry& document, const std::string& file) {
  if (const std::string kind = text_at(document, "kind"); !kind.empty() && kind != "Config") {
    reject(field(document, "kind"), "a kubeconfig's is Config, not " + excerpt(kind));
  }
  if (current_context_.empty()) current_context_ = text_at(document, "current-context");
  for (const std::string kind : {"cluster", "user", "context"}) {
    std::set<std::string> in_this_file;
    for (const Entry& item : items_at(document, kind + 's')) {
      if (item.value->is_null()) continue;
      const std::string name = text_at(item, "name");
      if (!in_this_file.insert(name).second) {
        reject(field(item, "name"),
               fmt::format("another {} is also called {}", kind, excerpt(name)));
      }
      named_.try_emplace({kind, name}, Named{field(item, kind), file});
    }
  }
}

void KubeconfigFiles::read(const std::string& kind, const std::string& name,
                           const ReadFields& visit) const {
  const auto found = named_.find({kind, name});
  if (found == named_.end() && !name.empty()) {
    throw InputError(
        fmt::format("the kubeconfig has no {} called \"{}\"", kind, printable(name, 256)));
  }
  const Named unnamed{{kind, 0, std::make_shared<Yaml>()}, "the kubeconfig"};
  const auto& [fields, file] = found != named_.end() ? found->second : unnamed;
  try {
    visit(fields, std::filesystem::absolute(file).parent_path());
  } catch (const InputError& error) {
    throw InputError(error.line() == kLineOfAFlag ? "--" + std::string(error.what())
                                                  : error.in(file));
  }
}

}  // namespace reprieve
