#include "kube/client/list.h"

#include <algorithm>

#include "kube/client/items.h"

namespace reprieve {
namespace {

constexpr int kMostExpiredTokens = 10;
constexpr int kPageSize = 500;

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
  try {
    return JsonParser().parse(error.body())["metadata"]["continue"].string();
  } catch (const InputError&) {
    return "";
  }
}

UnreadableObject name_item(const std::string& text, const InputError& error) {
  try {
    JsonParser parser;
    const Json metadata = parser.parse(outline_of(text))["metadata"];
    return {metadata["namespace"].string(), metadata["name"].string(), error.what()};
  } catch (const InputError&) {
    return {.cause = error.what()};
  }
}

}  // namespace

std::string UnreadableObject::text() const {
  const std::string which = name.empty() ? "an object" : ns.empty() ? name : ns + '/' + name;
  return printable(which + " cannot be read: " + cause);
}

std::string list(Api& api, const std::string& path, const std::function<void(Json)>& visit,
                 const std::stop_token& stop, const OnUnreadable& unreadable,
                 const std::function<void(const std::string&)>& between_pages) {
  return list(api, Call{.path = path, .stop = stop}, visit, unreadable, between_pages);
}

std::string list(Api& api, const Call& terms, const std::function<void(Json)>& visit,
                 const OnUnreadable& unreadable,
                 const std::function<void(const std::string&)>& between_pages) {
  JsonParser parser;
  const auto take = [&](const std::string& text) {
    try {
      visit(parser.parse(text));
    } catch (const InputError& error) {
      if (!unreadable) throw InputError(name_item(text, error).text());
      unreadable(name_item(text, error));
    }
  };
  std::string token;
  std::string version;
  for (int expired = 0, limit = kPageSize;;) {
    ListSplitter page(take);
    try {
      Call call = terms;
      call.path = with_query(terms.path, {{"limit", std::to_string(limit)}, {"continue", token}});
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
    // The first page's, so that a watch misses nothing if later pages are newer.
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
