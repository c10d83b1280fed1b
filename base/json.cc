#include "base/json.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <bit>

#include "base/json_writing.h"

namespace reprieve {

using Element = simdjson::dom::element;
static_assert(JsonParser::kPadding >= simdjson::SIMDJSON_PADDING);

namespace {

// A Json has the bytes of an element: a pointer to its document and a position in it.
Json as_view(Element element) { return element.is_null() ? Json() : std::bit_cast<Json>(element); }
Element as_element(const Json& json) { return std::bit_cast<Element>(json); }

template <typename Type>
Type json_as(const Json& json, std::string_view expected) {
  Type value{};
  if (as_element(json).get(value) != simdjson::SUCCESS) json.fail(expected);
  return value;
}

// Replaces each invalid byte with "?". The length stays the same, so parsing takes no more memory.
void mend_utf8(std::span<char> bytes) {
  const std::string_view text(bytes.data(), bytes.size());
  for (size_t at = 0, size = text.size(); at < size; ++at) {
    const auto lead = static_cast<unsigned char>(bytes[at]);
    if (lead < 0x80) continue;
    const auto letter = text.substr(at, std::countl_one(lead));
    if (simdjson::validate_utf8(letter)) {
      at += letter.size() - 1;
    } else {
      bytes[at] = '?';
    }
  }
}

}  // namespace

Json Json::operator[](std::string_view key) const {
  Element member;
  if (!*this || json_as<simdjson::dom::object>(*this, "must be an object")[key].get(member) !=
                    simdjson::SUCCESS) {
    return {};
  }
  return as_view(member);
}

std::string_view Json::text() const {
  return *this ? json_as<std::string_view>(*this, "must be a string; put it in quotes") : "";
}

std::optional<int64_t> Json::integer() const {
  if (!*this) return std::nullopt;
  return json_as<int64_t>(*this, "must be a whole number that fits in 64 bits, without quotes");
}

std::optional<Time> Json::time() const { return *this ? parse_time(text()) : std::nullopt; }

bool Json::flag() const { return *this && json_as<bool>(*this, "must be true or false"); }

bool Json::is_object() const { return *this && as_element(*this).is_object(); }

bool Json::is_text() const { return *this && as_element(*this).is_string(); }

std::string Json::dump() const { return *this ? simdjson::minify(as_element(*this)) : "null"; }

void Json::visit_items(const std::function<void(Json)>& visit) const {
  if (!*this) return;
  for (const Element item : json_as<simdjson::dom::array>(*this, "must be a list")) {
    visit(as_view(item));
  }
}

void Json::visit_members(const std::function<void(std::string_view, Json)>& visit) const {
  if (!*this) return;
  for (const auto member : json_as<simdjson::dom::object>(*this, "must be an object")) {
    visit(member.key, as_view(member.value));
  }
}

Field Json::field() const {
  Field path;
  if (!*this) return path;
  Json at = as_view(std::bit_cast<const simdjson::dom::document*>(element_[0])->root());
  while (at.element_ != element_) {
    const Json parent = at;
    std::string& step = path.emplace_back();
    // Positions follow the text, so this value is in the last child that does not begin after it.
    const auto consider = [&](std::string_view name, Json child) {
      if (!child || child.element_[1] > element_[1]) return;
      at = child;
      step = name;
    };
    if (parent.is_object()) {
      parent.each_member(consider);
    } else {
      size_t index = 0;
      parent.each([&](Json item) { consider(std::to_string(index++), item); });
    }
  }
  return path;
}

void Json::fail(std::string_view cause) const { throw FieldError(field(), cause); }

struct JsonParser::Buffers : simdjson::dom::parser {};

JsonParser::JsonParser() : buffers_(std::make_unique<Buffers>()) {
  // The library counts the document itself as a level.
  if (buffers_->allocate(1024, kMaxJsonDepth + 1) != simdjson::SUCCESS) throw std::bad_alloc();
}

JsonParser::~JsonParser() = default;

Json JsonParser::parse(const std::string& text) {
  if (const auto root = parse_if_utf8(text, text.capacity() - text.size())) return *root;
  std::string copy;
  copy.reserve(text.size() + kPadding);
  return parse_in_place(copy.assign(text));
}

Json JsonParser::parse_in_place(std::span<char> padded) {
  const std::string_view text(padded.data(), padded.size());
  if (const auto root = parse_if_utf8(text, kPadding)) return *root;
  mend_utf8(padded);
  return parse_if_utf8(text, kPadding).value();
}

std::optional<Json> JsonParser::parse_if_utf8(std::string_view text, size_t spare) {
  Element root;
  const simdjson::error_code error =
      buffers_->parse(text.data(), text.size(), spare < kPadding).get(root);
  if (error == simdjson::UTF8_ERROR) return std::nullopt;
  if (error == simdjson::DEPTH_ERROR) {
    throw InputError(fmt::format("the JSON is nested more than {} levels deep", kMaxJsonDepth));
  }
  if (error != simdjson::SUCCESS) {
    throw InputError(std::string("not valid JSON: ") + simdjson::error_message(error));
  }
  return as_view(root);
}

std::string json_string(std::string_view text) { return dump_json(JsonValue(text)); }

}  // namespace reprieve
