#include "kube/manifest.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_set>

#include "kube/json_as_yaml.h"
#include "policy/toleration.h"

namespace reprieve {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

// kubectl reads YAML 1.1: 0x10, 010, 1_000 and 1e3 are all numbers.
std::optional<std::string> yaml_number(std::string text) {
  if (text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::erase(text, '_');
  const bool negative = text[0] == '-';
  std::string_view digits = std::string_view(text).substr(negative || text[0] == '+' ? 1 : 0);
  if (digits.find_first_of(".0123456789") != 0) return std::nullopt;
  const std::string_view decimal = digits;
  int base = digits.starts_with('0') ? 8 : 10;
  for (const auto& [prefix, its_base] : {std::pair{"0x", 16}, {"0o", 8}, {"0b", 2}}) {
    if (!decimal.starts_with(prefix)) continue;
    digits.remove_prefix(2);
    base = its_base;
  }
  const std::string sign = negative ? "-" : "";
  uint64_t whole = 0;
  auto read = std::from_chars(digits.begin(), digits.end(), whole, base);
  if (read.ec == std::errc() && read.ptr == digits.end() && (!negative || whole <= 1ULL << 63U)) {
    return sign + std::to_string(whole);
  }
  double real = 0;
  read = std::from_chars(decimal.begin(), decimal.end(), real);
  if (read.ec != std::errc() || read.ptr != decimal.end()) return std::nullopt;
  const bool integral = real == std::floor(real) && real < 9e18;
  return sign + (integral ? fmt::format("{:.0f}", real) : fmt::format("{:e}", real));
}

void write_scalar(const Yaml& node, std::string& out) {
  const std::string& text = node.text;
  if (node.plain) {
    if (is_one_of(text,
                  {"true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON"})) {
      out += "true";
      return;
    }
    if (is_one_of(text,
                  {"false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF"})) {
      out += "false";
      return;
    }
    if (const auto number = yaml_number(text)) {
      out += *number;
      return;
    }
  }
  append_json(out, text);
}

void write_json(const Yaml& node, std::string& out) {
  if (node.is_null()) {
    out += "null";
  } else if (node.kind == Yaml::Kind::kScalar) {
    write_scalar(node, out);
  } else if (node.kind == Yaml::Kind::kList) {
    out += '[';
    for (const auto& item : node.entries)
      write_json(*item.value, out += out.back() == '[' ? "" : ",");
    out += ']';
  } else {
    out += '{';
    std::unordered_set<std::string_view> written;
    // The last of a key wins.
    for (size_t left = node.entries.size(); left > 0; --left) {
      const Yaml::Entry& entry = node.entries[left - 1];
      if (!written.insert(entry.key).second) continue;
      append_json(out += written.size() > 1 ? "," : "", entry.key);
      write_json(*entry.value, out += ':');
    }
    out += '}';
  }
}

// The items of a typed list, such as a PodList, may leave out their own kind.
void visit_object(const Yaml& object, std::string_view api_version, std::string_view kind,
                  const std::function<void(const Manifest&)>& visit) {
  if (!object["kind"].is_null()) {
    kind = object["kind"].text;
    api_version = object["apiVersion"].is_null() ? std::string_view() : object["apiVersion"].text;
  }
  if (kind.ends_with("List") && object["items"].kind == Yaml::Kind::kList) {
    kind.remove_suffix(4);
    for (const auto& item : object["items"].entries)
      visit_object(*item.value, api_version, kind, visit);
  } else if (!kind.empty() && object.kind == Yaml::Kind::kMap) {
    visit({api_version, kind, object});
  } else if (object.kind == Yaml::Kind::kList) {
    for (const auto& item : object.entries) visit_object(*item.value, "", "", visit);
  }
}

}  // namespace

std::string_view Manifest::group() const {
  const size_t slash = api_version.find('/');
  return slash == std::string_view::npos ? "" : api_version.substr(0, slash);
}

std::string to_json(const Yaml& node) {
  std::string text;
  write_json(node, text);
  return text;
}

Json Manifest::parse(JsonParser& parser) const { return parser.parse(to_json(source)); }

int Manifest::line_of(const Field& field) const {
  const Yaml* node = &source;
  int line = source.line;
  for (const std::string& step : field) {
    const Yaml::Entry* entry = node->entry(step);
    const auto index = static_cast<size_t>(canonical_integer(step).value_or(-1));
    if (node->kind == Yaml::Kind::kList && index < node->entries.size())
      entry = &node->entries[index];
    if (entry == nullptr) break;
    line = entry->line;
    node = entry->value.get();
  }
  return line;
}

void read_manifests(std::string text, const std::function<void(const Manifest&)>& visit) {
  read_yaml(as_yaml(std::move(text)),
            [&](const Yaml& document) { visit_object(document, "", "", visit); });
}

}  // namespace reprieve
