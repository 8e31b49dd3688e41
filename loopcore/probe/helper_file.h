#pragma once

#include <atomic>
#include <functional>
#include <string>

namespace loopcore {

/// A file that an errand has open. A forked child closes its copy.
class HelperFile {
 public:
  /// `open` returns a descriptor. It runs under link_mutex, so it is for files of the kernel's own.
  explicit HelperFile(const std::function<int()>& open);
  /// For reading. On a hung mount this may never return.
  explicit HelperFile(const std::string& path);
  HelperFile(const HelperFile&) = delete;
  HelperFile& operator=(const HelperFile&) = delete;
  ~HelperFile();

  /// Negative if it could not be opened.
  [[nodiscard]] int get() const { return number_; }

  static void close_all_in_child();

 private:
  void list();

  bool is_on_disk_;
  int number_;
  std::atomic<int>* entry_ = nullptr;
};

/// Opens a file on a thread of its own, and calls `send` there with its descriptor, or with a negative number. It waits
/// for that only briefly, so a hung mount holds up no stack. False if it is worth trying again.
bool send_file(std::string path, std::function<bool(int descriptor)> send);

}  // namespace loopcore
