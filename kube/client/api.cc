#include "kube/client/api.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/text.h"

namespace reprieve {

std::string url_escape(std::string_view text) {
  if (text.empty()) return "";  // To libcurl, a length of 0 means a C string.
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!escaped) throw InputError("a name or a selector is too long for a URL");
  return escaped.get();
}

std::string with_query(std::string path,
                       std::initializer_list<std::pair<std::string_view, std::string_view>> query) {
  for (const auto& [name, value] : query) {
    if (value.empty()) continue;
    path += fmt::format("{}{}={}", path.find('?') == std::string::npos ? '?' : '&', name,
                        url_escape(value));
  }
  return path;
}

ObjectName ObjectName::parse(std::string_view text) {
  const std::vector<std::string> parts = split(text, '/');
  if (parts.size() != 2 || parts[0].empty() || parts[1].empty()) {
    throw InputError(excerpt(text) + " is not NAMESPACE/NAME");
  }
  return {parts[0], parts[1]};
}

std::string core_path(std::string_view resource, std::string_view ns, std::string_view name) {
  return group_path("v1", resource, ns, name);
}

std::string group_path(std::string_view version, std::string_view resource, std::string_view ns,
                       std::string_view name) {
  return fmt::format("/{}/{}/{}{}{}", version == "v1" ? "api" : "apis", version,
                     ns.empty() ? "" : "namespaces/" + url_escape(ns) + '/', resource,
                     name.empty() ? "" : '/' + url_escape(name));
}

std::string lease_path(const ObjectName& lease) {
  return group_path("coordination.k8s.io/v1", "leases", lease.ns, lease.name);
}

std::optional<std::string> ApiError::cause(std::string_view reason) const {
  // Proxies answer in HTML or plain text.
  return if_readable([&] {
           std::optional<std::string> message;
           JsonDocument(body_)["details"]["causes"].each([&](Json cause) {
             if (!message && cause["reason"].text() == reason) message = cause["message"].string();
           });
           return message;
         })
      .value_or(std::nullopt);
}

JsonDocument Api::find(const Call& call) {
  return unless_status(404, [&] { return get(call); }).value_or(JsonDocument());
}

JsonDocument Api::find_or_create(const Call& read, std::string_view api_version,
                                 std::string_view kind, std::string_view name) {
  if (auto found = find(read)) return found;
  const nlohmann::json object{
      {"apiVersion", api_version}, {"kind", kind}, {"metadata", {{"name", name}}}};
  send(read.write("PATCH", with_query(read.path, {{"fieldManager", "reprieve-create"}}),
                  object.dump(), "application/apply-patch+yaml"));
  return get(read);
}

}  // namespace reprieve
