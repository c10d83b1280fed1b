#include "kube/client/list.h"

#include <algorithm>

namespace reprieve {
namespace {

constexpr int kMostExpiredTokens = 10;
constexpr int kPageSize = 500;

// Follows the nesting of JSON, valid or not, a byte at a time.
struct JsonNesting {
  int64_t depth = 0;
  bool in_string = false;
  bool escaped = false;

  // 1 if the byte opens an object or a list, -1 if it closes one, else 0.
  int step(char byte) {
    if (in_string) {
      in_string = escaped || byte != '"';
      escaped = !escaped && byte == '\\';
      return 0;
    }
    in_string = byte == '"';
    const int change = byte == '{' || byte == '[' ? 1 : byte == '}' || byte == ']' ? -1 : 0;
    depth += change;
    return change;
  }
};

// Whether a value that comes next would be that of `quoted_key`.
bool last_key_is(std::string_view json, std::string_view quoted_key) {
  return json.substr(0, json.find_last_not_of(": \t\r\n") + 1).ends_with(quoted_key);
}

// Most of a list is inside strings. This goes to the next quote, or to the backslashes before it.
size_t skip_plain_text(std::string_view json, size_t from) {
  if (json[from] == '\\') return from;
  size_t end = std::min(json.find('"', from), json.size());
  while (end > from && json[end - 1] == '\\') --end;
  return end;
}

void append_bounded(std::string& text, std::string_view more) {
  if (text.append(more).size() > kLargestObject) throw InputError("an object is over 64 MiB");
}

// Splits a list, as it arrives, into the text of each object in its `items` and all the rest. So
// memory follows the largest object, and an object that cannot be parsed spoils no other.
class ListSplitter {
 public:
  using Take = std::function<void(const std::string&)>;
  explicit ListSplitter(Take take) : take_(std::move(take)) {}

  // Throws InputError if an item, or the rest, passes kLargestObject.
  void feed(std::string_view piece) {
    size_t from = 0;  // Where the part that is not yet copied begins.
    for (size_t end = 0; end < piece.size();) {
      if (nesting_.in_string && !nesting_.escaped) end = skip_plain_text(piece, end);
      if (end == piece.size()) break;
      const char byte = piece[end++];
      const int change = nesting_.step(byte);
      if (change == 0) continue;
      if (!in_items_) {
        if (byte != '[' || nesting_.depth != 2) continue;
        append_bounded(envelope_, piece.substr(from, end - 1 - from));
        in_items_ = last_key_is(envelope_, R"("items")");
        envelope_ += '[';
        from = end;
      } else if (change > 0 && nesting_.depth == 3) {
        from = end - 1;
      } else if (change < 0 && nesting_.depth == 2) {
        append_bounded(item_, piece.substr(from, end - from));
        take_(item_);
        item_.clear();
      } else if (nesting_.depth == 1) {
        in_items_ = false;
        from = end - 1;
      }
    }
    if (!in_items_) append_bounded(envelope_, piece.substr(from));
    if (in_items_ && nesting_.depth > 2) append_bounded(item_, piece.substr(from));
  }

  // The list so far, with no items.
  const std::string& envelope() const { return envelope_; }

 private:
  Take take_;
  JsonNesting nesting_;
  bool in_items_ = false;
  std::string envelope_;
  std::string item_;
};

// Something that is not an API server, such as a login page, must not pass for an empty list.
Json parse_envelope(JsonParser& parser, const std::string& text) {
  try {
    const Json page = parser.parse(text);
    if (page["kind"].text().ends_with("List")) return page;
  } catch (const InputError&) {
    // The text says more than the parser would.
  }
  throw InputError("the server's answer is not a Kubernetes list: " + excerpt(text));
}

// The server usually offers a token that goes on from the same place in a newer list. Without one,
// the list starts again.
std::string token_after_expiry(const ApiError& error) {
  const auto read = [&] { return JsonDocument(error.body())["metadata"]["continue"].string(); };
  return if_readable(read).value_or("");
}

void visit_text(JsonParser& parser, const std::string& text, const std::function<void(Json)>& visit,
                const OnUnreadable& unreadable) {
  try {
    visit(parser.parse(text));
  } catch (const InputError& error) {
    const auto name_it = [&] {
      const Json metadata = parser.parse(outline_of(text))["metadata"];
      return UnreadableObject{metadata["namespace"].string(), metadata["name"].string()};
    };
    UnreadableObject object = if_readable(name_it).value_or(UnreadableObject());
    object.cause = error.what();
    if (!unreadable) throw InputError(object.text());
    unreadable(object);
  }
}

}  // namespace

std::string outline_of(std::string_view json) {
  std::string outline;
  JsonNesting nesting;
  int64_t dropped_at = 0;  // The depth of the value that is being left out, if any.
  for (const char byte : json) {
    const int change = nesting.step(byte);
    if (dropped_at > 0) {
      if (nesting.depth < dropped_at) dropped_at = 0;
    } else if (change > 0 && nesting.depth > 1 &&
               (nesting.depth > 3 ||
                !(last_key_is(outline, R"("object")") || last_key_is(outline, R"("metadata")")))) {
      dropped_at = nesting.depth;
      outline += "null";
    } else {
      outline += byte;
    }
  }
  return outline;
}

std::string UnreadableObject::text() const {
  const std::string which = name.empty() ? "an object" : ns.empty() ? name : ns + '/' + name;
  return printable(which + " cannot be read: " + cause);
}

void visit_if_found(Api& api, const std::string& path, const std::function<void(Json)>& visit,
                    const OnUnreadable& unreadable) {
  JsonParser parser;
  unless_status(404, [&] { visit_text(parser, api.send({path}).body, visit, unreadable); });
}

std::string list(Api& api, const Call& terms, const std::function<void(Json)>& visit,
                 const OnUnreadable& unreadable,
                 const std::function<void(const std::string&)>& between_pages) {
  JsonParser parser;
  std::string token;
  std::string version;
  for (int expired = 0, limit = kPageSize;;) {
    ListSplitter page(
        [&](const std::string& text) { visit_text(parser, text, visit, unreadable); });
    try {
      Call call =
          terms.at(with_query(terms.path, {{"limit", std::to_string(limit)}, {"continue", token}}));
      call.receive = [&](std::string_view piece) {
        page.feed(piece);
        return true;
      };
      page.feed(api.send(call).body);
    } catch (const ApiError& error) {
      const bool broke_off = error.status() == 0 && !page.envelope().empty();
      if (broke_off && limit > 1 && terms.attempts > 1 && !terms.stop.stop_requested()) {
        limit = std::max(limit / 8, 1);  // Its objects may be too large to come in time.
      } else if (error.status() == 410 && !token.empty() && ++expired <= kMostExpiredTokens) {
        token = token_after_expiry(error);
      } else {
        throw;
      }
      continue;
    }
    const Json metadata = parse_envelope(parser, page.envelope())["metadata"];
    // Keep the first page's version, so that a watch misses nothing if later pages are newer.
    if (version.empty()) version = metadata["resourceVersion"].text();
    token = metadata["continue"].text();
    if (token.empty()) return version;
    limit = std::min(limit * 2, kPageSize);
    if (between_pages) between_pages(version);
  }
}

std::string only_named(const std::string& collection, std::string_view name) {
  return with_query(collection, {{"fieldSelector", "metadata.name=" + std::string(name)}});
}

}  // namespace reprieve
