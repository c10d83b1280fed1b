#include "base/io.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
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
  return text;
}

std::string read_named_file(const std::string& path) {
  try {
    return read_file(path);
  } catch (const InputError& error) {
    throw InputError(error.in(path));
  }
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
  const std::unique_ptr<EVP_ENCODE_CTX, void (*)(EVP_ENCODE_CTX*)> context(EVP_ENCODE_CTX_new(),
                                                                           EVP_ENCODE_CTX_free);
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
