// A read-only view of parsed JSON whose errors name the field. It hides simdjson, which is slow to
// compile.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include "base/duration.h"
#include "base/text.h"

namespace reprieve {

// Go's decoder, and so the API server, takes 10,000 levels. A review or a list adds a few. That is
// too deep for code that walks a whole document by recursion.
inline constexpr size_t kMaxJsonDepth = 10'240;

// Null and absent are the same, as in Kubernetes, and read as empty. A value of another type than
// the one asked for throws FieldError. A view lasts until its parser parses again.
class Json {
 public:
  explicit operator bool() const { return element_[0] != 0; }

  Json operator[](std::string_view key) const;
  std::string_view text() const;
  std::string string() const { return std::string(text()); }
  std::optional<int64_t> integer() const;
  std::optional<Time> time() const;
  bool flag() const;
  bool is_object() const;
  bool is_text() const;
  // As JSON text.
  std::string dump() const;

  // Calls `visit(item)` for each item of an array.
  template <typename Visit>
  void each(Visit visit) const {
    visit_items(std::ref(visit));
  }
  // What `read` makes of each item of an array.
  template <typename Read>
  auto map(Read read) const {
    std::vector<std::decay_t<std::invoke_result_t<Read, Json>>> all;
    each([&](const Json& item) { all.push_back(std::invoke(read, item)); });
    return all;
  }
  std::vector<std::string> strings() const { return map(&Json::string); }
  // Calls `visit(key, value)` for each member of an object.
  template <typename Visit>
  void each_member(Visit visit) const {
    visit_members(std::ref(visit));
  }

  // Where this is in its document. Slow: for errors.
  Field field() const;
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  void visit_items(const std::function<void(Json)>& visit) const;
  void visit_members(const std::function<void(std::string_view, Json)>& visit) const;

  std::array<uintptr_t, 2> element_{};
};

// Keeps its buffers between documents. For one thread at a time.
class JsonParser {
 public:
  // Text with this much spare capacity is not copied.
  static constexpr size_t kPadding = 64;

  JsonParser();
  ~JsonParser();
  // A byte that is not UTF-8 reads as "?": the API server passes on those in managedFields. Throws
  // InputError.
  Json parse(const std::string& text);
  // Needs kPadding readable bytes after the text, and writes each "?" into it.
  Json parse_in_place(std::span<char> padded);

 private:
  std::optional<Json> parse_if_utf8(std::string_view text, size_t spare);

  struct Buffers;
  std::unique_ptr<Buffers> buffers_;
};

// A document that has a parser of its own. Views of its parts last as long as it does.
class JsonDocument : public Json {
 public:
  JsonDocument() = default;
  // Throws InputError.
  explicit JsonDocument(const std::string& text) : parser_(std::make_unique<JsonParser>()) {
    Json::operator=(parser_->parse(text));
  }

 private:
  std::unique_ptr<JsonParser> parser_;
};

// A JSON string literal.
std::string json_string(std::string_view text);

}  // namespace reprieve
