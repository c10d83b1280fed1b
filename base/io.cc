#include "base/io.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <locale>
#include <memory>
#include <mutex>
#include <system_error>

#include "base/text.h"

namespace reprieve {
namespace {

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* buffer_of(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

// Windows PowerShell saves text as UTF-16 with a byte order mark, and kubectl reads that too.
void convert_to_utf8(std::string& text) {
  const bool is_big_endian = text.starts_with("\xFE\xFF");
  if (!is_big_endian && !text.starts_with("\xFF\xFE")) return;
  std::u16string units;
  for (size_t at = 2; at + 1 < text.size(); at += 2) {
    const auto byte = [&](bool second) { return bytes_of(text)[at + (second ? 1 : 0)]; };
    units += static_cast<char16_t>(byte(!is_big_endian) * 256 + byte(is_big_endian));
  }
  using Converter = std::codecvt<char16_t, char8_t, std::mbstate_t>;
  std::u8string converted(3 * units.size(), 0);
  std::mbstate_t state{};
  const char16_t* stop = nullptr;
  char8_t* end = nullptr;
  std::use_facet<Converter>(std::locale::classic())
      .out(state, units.data(), units.data() + units.size(), stop, converted.data(),
           converted.data() + converted.size(), end);
  if (2 + 2 * static_cast<size_t>(stop - units.data()) != text.size()) {
    throw InputError("is not valid UTF-16",
                     1 + static_cast<int>(std::count(converted.data(), end, u8'\n')));
  }
  text.assign(converted.data(), end);
}

}  // namespace

std::string read_file(const std::string& path, size_t limit) {
  const auto unreadable = [] {
    return InputError("cannot be read: " + std::generic_category().message(errno));
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(
      path == "-" ? nullptr : std::fopen(path.c_str(), "rbe"), std::fclose);
  FILE* file = path == "-" ? stdin : opened.get();
  if (file == nullptr) throw unreadable();
  std::string text;
  std::array<char, 8192> block{};
  while (const size_t size = std::fread(block.data(), 1, block.size(), file)) {
    if (text.size() + size > limit)
      throw InputError(fmt::format("is larger than {} MiB", limit >> 20U));
    text.append(block.data(), size);
  }
  if (std::ferror(file) != 0) throw unreadable();
  convert_to_utf8(text);
  return text;
}

std::string read_named_file(const std::string& path) {
  return reading(path, [&] { return read_file(path); });
}

bool is_absent(const std::string& path) {
  std::error_code unknown;
  return std::filesystem::status(path, unknown).type() == std::filesystem::file_type::not_found;
}

std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): none is set.
  return value != nullptr ? value : "";
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(buffer_of(text), bytes_of(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::string from_base64(std::string_view text) {
  const std::shared_ptr<EVP_ENCODE_CTX> context(EVP_ENCODE_CTX_new(), EVP_ENCODE_CTX_free);
  EVP_DecodeInit(context.get());
  std::string bytes(text.size(), '\0');
  int size = 0;
  int tail = 0;
  if (EVP_DecodeUpdate(context.get(), buffer_of(bytes), &size, bytes_of(text),
                       static_cast<int>(text.size())) < 0 ||
      EVP_DecodeFinal(context.get(), buffer_of(bytes) + size, &tail) < 0) {
    throw InputError("is not valid base64");
  }
  bytes.resize(size + tail);
  return bytes;
}

bool sleep_for(Clock::duration time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace reprieve
