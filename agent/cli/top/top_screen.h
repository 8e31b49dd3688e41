#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/cli/top/terminal.h"
#include "exporters/text/loop_table.h"

namespace loopscope {

/// How far the user has gone in: from the loops to one loop's incidents to one incident.
struct TopFocus {
  std::optional<v1::Loop> loop;
  std::string incident_id;
  unsigned changes = 0;  ///< Tells an answer about an earlier focus.
};

/// The agent's answers, for one focus.
struct TopReading {
  unsigned focus_changes = 0;
  std::string problem;  ///< Why there are none.
  std::vector<text::LoopRow> rows;
  std::vector<v1::Incident> incidents;
  std::string incident_page;
};

/// Draws `loopscope top`, and follows its keys. It asks the agent nothing.
class TopScreen {
 public:
  [[nodiscard]] const TopFocus& focus() const { return focus_; }
  void show(TopReading reading);
  /// Draws, and waits up to `patience` for a key. False if that was to quit.
  bool turn(std::chrono::milliseconds patience);

 private:
  /// A selection that stays with its item when the items change places.
  struct Cursor {
    std::vector<std::string> items;
    int index = 0;
    int first_shown = 0;
    std::string item;  ///< Empty while the user has not moved it.

    void find();
    void move(Terminal::Key key);
  };

  [[nodiscard]] bool is_current() const { return reading_.focus_changes == focus_.changes; }
  void follow(Terminal::Key key);
  void draw_loops();
  void draw_loop(int row, const text::LoopRow& loop, bool is_selected, int label_width) const;
  void draw_heaviest(int row, const text::LoopRow& loop) const;
  void draw_legend(int row) const;
  void draw_incidents();
  void draw_incident();

  Terminal terminal_;
  TopFocus focus_;
  TopReading reading_{.problem = "Asking the agent"};
  Cursor loop_cursor_;
  Cursor incident_cursor_;
  int page_offset_ = 0;
};

}  // namespace loopscope
