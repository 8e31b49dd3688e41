#include "loopcore/node/node_jobs.h"

#include <algorithm>
#include <array>

#include "loopcore/proc/memory.h"
#include "loopcore/terms/package.h"

namespace loopcore::node {
namespace {

using terms::JobFamily;

/// node::ThreadPoolWork, and what Node-API's class of job adds to it.
struct __attribute__((may_alias)) PoolWork {
  const void* virtual_table;
  const void* environment;
  uv_work_t request;
  const char* type;

  const void* addons_environment;
  const void* addons_data;
  const void* addons_function;

  static const PoolWork& around(const uv_work_t& request) {
    return *reinterpret_cast<const PoolWork*>(reinterpret_cast<const char*>(&request) - offsetof(PoolWork, request));
  }
};

/// By a part of the name of its class. The first that fits decides.
constexpr std::array<std::pair<std::string_view, const char*>, 16> kClasses{{
    {"PBKDF2", "crypto.pbkdf2"},
    {"Scrypt", "crypto.scrypt"},
    {"Argon2", "crypto.argon2"},
    {"HKDF", "crypto.hkdf"},
    {"RandomBytes", "crypto.randomBytes"},
    {"RandomPrime", "crypto.generatePrime"},
    {"CheckPrime", "crypto.checkPrime"},
    {"KeyPairGen", "crypto.generateKeyPair"},
    {"SecretKeyGen", "crypto.generateKey"},
    {"SignTraits", "crypto.sign"},
    {"HashTraits", "crypto.digest"},
    {"HmacTraits", "crypto.hmac"},
    {"CipherJob", "crypto.cipher"},
    {"2fs11ReadFile", "fs.readFile"},
    {"2fs12WriteFile", "fs.writeFile"},
    {"2fs8CpDir", "fs.cp"},
}};

template <class Value>
Value checked(const Value& field) {
  return read_at<Value>(reinterpret_cast<std::uintptr_t>(&field));
}

/// Empty unless it is a short word.
std::string word_at(const char* address) {
  std::array<char, 48> text{};
  read_memory(reinterpret_cast<std::uintptr_t>(address), text.data(), text.size());
  auto* const end = std::ranges::find_if(text, [](char letter) { return letter <= ' ' || letter > '~'; });
  return end != text.end() && *end == '\0' ? text.data() : "";
}

/// Its binary is often in a package of its own for each platform, such as @node-rs/argon2-linux-x64-gnu.
std::string addon_at(const void* address) {
  const std::string file = exported_at(address).module;
  const std::string_view path = file.empty() ? std::string_view("addon") : file;
  std::string_view name = package_of(path);
  if (name.empty()) name = path.substr(path.rfind('/') + 1);
  name = name.substr(0, name.find("-linux"));
  return std::string(name == "@img/sharp" ? "sharp" : name);
}

}  // namespace

bool NodeJobs::is_nodes_own(const uv_work_t& request) {
  if (nodes_work_ == nullptr && node_.holds(reinterpret_cast<const void*>(request.work_cb))) {
    const PoolWork& work = PoolWork::around(request);
    if (node_.holds(checked(work.virtual_table)) && !word_at(checked(work.type)).empty()) nodes_work_ = request.work_cb;
  }
  return request.work_cb == nodes_work_;
}

const void* NodeJobs::key_of(const uv_work_t& request) {
  if (!is_nodes_own(request)) return JobNamer::key_of(request);
  const PoolWork& work = PoolWork::around(request);
  return std::string_view(work.type) == "node_api" ? work.addons_function : work.virtual_table;
}

JobKind NodeJobs::kind_of(const uv_work_t& request, const void* key) {
  if (!node_.holds(key)) return {addon_at(key), JobFamily::kAddon};
  if (!is_nodes_own(request)) return JobNamer::kind_of(request, key);
  const std::string symbol = exported_at(key).symbol;
  const auto* known =
      std::ranges::find_if(kClasses, [&](const auto& it) { return symbol.find(it.first) != std::string_view::npos; });
  const std::string name = known != kClasses.end() ? known->second : PoolWork::around(request).type;
  return {name, name.starts_with("crypto") ? JobFamily::kCrypto
                : name.starts_with("fs")   ? JobFamily::kFile
                : name == "zlib"           ? JobFamily::kCompression
                                           : JobFamily::kOther};
}

}  // namespace loopcore::node
