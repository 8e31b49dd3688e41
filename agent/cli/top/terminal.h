#pragma once

#include <chrono>
#include <string>

namespace loopscope {

/// The whole screen, for as long as this exists. It keeps curses' macros out of other files.
class Terminal {
 public:
  enum class Key { kNone, kUp, kDown, kPageUp, kPageDown, kHome, kEnd, kEnter, kBack, kQuit };
  enum class Style { kPlain, kBold, kFaint, kSelected, kAlarm, kAlarmText };

  /// Throws, with a message for the user.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  [[nodiscard]] static int width();
  [[nodiscard]] static int height();

  static void begin_frame();
  /// Cuts the text to `room` columns, by default at the screen's edge, and returns the column after it.
  int put(int row, int column, const std::string& text, Style style = Style::kPlain, int room = -1) const;
  /// One cell of a bar: a block in that phase's colour or, without colours, its letter.
  void put_phase(int row, int column, char letter) const;
  /// Shows the frame, and waits up to `patience` for a key or a new size.
  static Key end_frame(std::chrono::milliseconds patience);

  [[nodiscard]] static int columns_of(const std::string& text);

 private:
  bool has_colours_ = false;
};

}  // namespace loopscope
