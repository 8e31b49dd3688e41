#include "agent/cli/top/top_screen.h"

#include <absl/strings/str_split.h>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "wording/phrases.h"

namespace loopscope {
namespace {

using Key = Terminal::Key;
using Style = Terminal::Style;

/// Lines above and below a list.
constexpr int kHeaderLines = 3;
constexpr int kFooterLines = 2;

int lines_for_list() { return std::max(Terminal::height() - kHeaderLines - kFooterLines, 1); }

bool has_heaviest(const text::LoopRow& loop) { return !loop.route.empty() || !loop.function.empty(); }

int lines_of(const text::LoopRow& loop) { return 1 + (loop.blocked.empty() ? 0 : 1) + (has_heaviest(loop) ? 1 : 0); }

int step_of(Key key) {
  switch (key) {
    case Key::kUp: return -1;
    case Key::kDown: return 1;
    case Key::kPageUp: return -lines_for_list();
    case Key::kPageDown: return lines_for_list();
    case Key::kHome: return INT_MIN / 2;
    case Key::kEnd: return INT_MAX / 2;
    default: return 0;
  }
}

/// Breaks at spaces where it can, and indents what follows.
std::vector<std::string> wrapped(std::string line, int width) {
  const auto room = static_cast<std::size_t>(std::max(width, 16));
  std::vector<std::string> lines;
  while (Terminal::columns_of(line) > static_cast<int>(room)) {
    std::size_t cut = line.rfind(' ', room);
    if (cut == std::string::npos || cut < room / 2) cut = room;
    while ((static_cast<unsigned char>(line[cut]) & 0xc0U) == 0x80U) --cut;
    lines.push_back(line.substr(0, cut));
    line = "    " + line.substr(line[cut] == ' ' ? cut + 1 : cut);
  }
  lines.push_back(line);
  return lines;
}

}  // namespace

void TopScreen::Cursor::find() {
  if (const auto found = std::ranges::find(items, item); found != items.end())
    index = static_cast<int>(found - items.begin());
  index = std::clamp(index, 0, std::max(static_cast<int>(items.size()) - 1, 0));
  first_shown = std::min(first_shown, index);
}

void TopScreen::Cursor::move(Key key) {
  if (step_of(key) == 0 || items.empty()) return;
  item = items[static_cast<std::size_t>(std::clamp(index + step_of(key), 0, static_cast<int>(items.size()) - 1))];
  find();
}

void TopScreen::show(TopReading reading) {
  reading_ = std::move(reading);
  loop_cursor_.items.clear();
  for (const text::LoopRow& row : reading_.rows) loop_cursor_.items.push_back(wording::loop_label(row.loop));
  loop_cursor_.find();
  incident_cursor_.items.clear();
  for (const v1::Incident& incident : reading_.incidents) incident_cursor_.items.push_back(incident.id());
  incident_cursor_.find();
}

bool TopScreen::turn(std::chrono::milliseconds patience) {
  Terminal::begin_frame();
  const int after_title = terminal_.put(0, 0, "loopscope", Style::kBold) + 2;
  if (focus_.loop) terminal_.put(0, after_title, "incidents of " + wording::loop_label(*focus_.loop));
  if (!reading_.problem.empty()) {
    int row = 2;
    for (const std::string& line : wrapped(reading_.problem, Terminal::width()))
      terminal_.put(row++, 0, line, Style::kBold);
  } else if (!focus_.loop) {
    draw_loops();
  } else if (is_current()) {
    focus_.incident_id.empty() ? draw_incidents() : draw_incident();
  }
  terminal_.put(Terminal::height() - 1, 0,
                !focus_.loop                 ? "↑↓ select   Enter incidents   q quit"
                : focus_.incident_id.empty() ? "↑↓ select   Enter details   Esc back   q quit"
                                             : "↑↓ scroll   Esc back   q quit",
                Style::kFaint);
  const Key key = Terminal::end_frame(patience);
  follow(key);
  return key != Key::kQuit;
}

void TopScreen::follow(Key key) {
  if (key == Key::kBack && focus_.loop) {
    if (focus_.incident_id.empty()) focus_.loop.reset();
    focus_.incident_id.clear();
    ++focus_.changes;
  } else if (!focus_.loop) {
    loop_cursor_.move(key);
    if (key != Key::kEnter || reading_.rows.empty()) return;
    focus_.loop = reading_.rows[static_cast<std::size_t>(loop_cursor_.index)].loop;
    incident_cursor_ = {};
    ++focus_.changes;
  } else if (focus_.incident_id.empty()) {
    incident_cursor_.move(key);
    if (key != Key::kEnter || !is_current() || reading_.incidents.empty()) return;
    focus_.incident_id = reading_.incidents[static_cast<std::size_t>(incident_cursor_.index)].id();
    page_offset_ = 0;
    ++focus_.changes;
  } else {
    page_offset_ = std::max(page_offset_ + step_of(key), 0);
  }
}

void TopScreen::draw_loops() {
  const std::vector<text::LoopRow>& rows = reading_.rows;
  const auto blocked = std::ranges::count_if(rows, [](const text::LoopRow& row) { return !row.blocked.empty(); });
  const int after_count = terminal_.put(0, 11, wording::count(rows.size(), "loop"));
  if (blocked > 0) terminal_.put(0, after_count + 2, fmt::format(" {} blocked ", blocked), Style::kAlarm);
  if (Terminal::width() >= 50)
    terminal_.put(0, Terminal::width() - 8, fmt::format("{:%T}", fmt::localtime(std::time(nullptr))), Style::kFaint);
  if (rows.empty()) {
    terminal_.put(2, 0, "No matching loop is attached. Start one with: loopscope exec -- node app.js");
    return;
  }

  int label_width = 4;
  for (const std::string& label : loop_cursor_.items) label_width = std::max(label_width, Terminal::columns_of(label));
  label_width = std::min(label_width, std::max(Terminal::width() - 60, 14));
  terminal_.put(2, 0,
                fmt::format("  {:<{}} BUSY {:<16} {:>7}  {:<11} QUEUES", "LOOP", label_width, "PHASES", "LATE", "POOL"),
                Style::kBold);

  const auto height_of = [&](int index) { return lines_of(rows[static_cast<std::size_t>(index)]); };
  int needed = 0;
  for (int index = loop_cursor_.first_shown; index <= loop_cursor_.index; ++index) needed += height_of(index);
  while (needed > lines_for_list() && loop_cursor_.first_shown < loop_cursor_.index)
    needed -= height_of(loop_cursor_.first_shown++);
  int used = 0;
  // On a tiny screen the first is drawn even if not all its lines fit.
  for (int index = loop_cursor_.first_shown;
       index < std::ssize(rows) && (used == 0 || used + height_of(index) <= lines_for_list()); ++index) {
    draw_loop(kHeaderLines + used, rows[static_cast<std::size_t>(index)], index == loop_cursor_.index, label_width);
    used += height_of(index);
  }
  draw_legend(Terminal::height() - kFooterLines);
}

void TopScreen::draw_loop(int row, const text::LoopRow& loop, bool is_selected, int label_width) const {
  const Style style = is_selected ? Style::kSelected : loop.blocked.empty() ? Style::kPlain : Style::kAlarmText;
  if (is_selected) terminal_.put(row, 0, ">", Style::kBold);
  // The end of a label tells a service's loops apart, so it is the service's name that is cut.
  const std::string slot = wording::printable(fmt::format("/{}/{}", loop.loop.process(), loop.loop.loop()));
  const int name_room = std::max(label_width - Terminal::columns_of(slot), 2);
  terminal_.put(row, terminal_.put(row, 2, wording::printable(loop.loop.service_name()), style, name_room), slot, style,
                label_width - std::min(name_room, Terminal::columns_of(wording::printable(loop.loop.service_name()))));
  int column = terminal_.put(row, label_width + 2, fmt::format(" {:>4} ", loop.busy),
                             loop.utilization >= 0.8 ? Style::kBold : Style::kPlain);
  for (const char letter : loop.bar) terminal_.put_phase(row, column++, letter);
  terminal_.put(row, column, fmt::format(" {:>7}  {:<11} {}", loop.lateness, loop.pool, loop.queues));
  if (has_heaviest(loop) && lines_of(loop) <= lines_for_list()) draw_heaviest(row + lines_of(loop) - 1, loop);
  if (loop.blocked.empty() || lines_for_list() < 2) return;

  // The file's name and line are worth more than its folders.
  std::string phrase = loop.blocked;
  const std::size_t folders = phrase.find(" (/");
  if (Terminal::columns_of(phrase) + 12 > Terminal::width() && folders != std::string::npos) {
    phrase.replace(folders + 2, phrase.rfind('/') - folders - 2, "…");
  }
  terminal_.put(row + 1, terminal_.put(row + 1, 2, " BLOCKED ", Style::kAlarm) + 1, phrase, Style::kAlarmText);
}

void TopScreen::draw_heaviest(int row, const text::LoopRow& loop) const {
  int column = terminal_.put(row, 3, "heaviest", Style::kFaint) + 1;
  if (!loop.route.empty()) {
    // A long route gives way to the function, down to a third of the line.
    const int room =
        std::max(Terminal::width() - column - Terminal::columns_of(loop.short_function) - 2, Terminal::width() / 3);
    column = terminal_.put(row, column, loop.route, Style::kPlain, room) + 2;
  }
  const bool fits = column + Terminal::columns_of(loop.function) <= Terminal::width();
  terminal_.put(row, column, fits ? loop.function : loop.short_function);
}

void TopScreen::draw_legend(int row) const {
  int column = 0;
  for (const auto& [phase, letter] : text::kPhaseSymbols) {
    terminal_.put_phase(row, column, letter);
    column = terminal_.put(row, column + 2, phase, Style::kFaint) + 2;
  }
}

void TopScreen::draw_incidents() {
  if (reading_.incidents.empty()) {
    terminal_.put(2, 0, "None is stored. If it is busy without stalling, try: loopscope profile");
    return;
  }
  constexpr std::string_view kRow = "{} {:<14} {:>10} {:<6} {:<13} {}";
  terminal_.put(2, 0, fmt::format(kRow, " ", "STARTED", "LASTED", "STATE", "CAUSE", "CULPRIT"), Style::kBold);
  Cursor& cursor = incident_cursor_;
  cursor.first_shown = std::max(cursor.first_shown, cursor.index - lines_for_list() + 1);
  for (int line = 0; line < lines_for_list() && cursor.first_shown + line < std::ssize(reading_.incidents); ++line) {
    const int index = cursor.first_shown + line;
    const v1::Incident& incident = reading_.incidents[static_cast<std::size_t>(index)];
    const std::string culprit =
        Terminal::width() < 120 ? wording::short_place(incident.culprit()) : wording::place(incident.culprit());
    terminal_.put(kHeaderLines + line, 0,
                  fmt::format(kRow, index == cursor.index ? ">" : " ",
                              fmt::format("{:%m-%d %T}", fmt::localtime(incident.start_time().seconds())),
                              wording::duration(incident.duration_seconds()),
                              wording::printable(incident.state() == "process_died" ? "died" : incident.state()),
                              wording::cause_word(incident), incident.has_culprit() ? culprit : "-"),
                  index == cursor.index        ? Style::kSelected
                  : incident.state() == "open" ? Style::kAlarmText
                                               : Style::kPlain);
  }
}

void TopScreen::draw_incident() {
  std::vector<std::string> lines;
  for (const absl::string_view line : absl::StrSplit(reading_.incident_page, '\n')) {
    std::ranges::move(wrapped(std::string(line), Terminal::width()), std::back_inserter(lines));
  }
  const int room = lines_for_list() + 1;
  page_offset_ = std::min(page_offset_, std::max(static_cast<int>(lines.size()) - room, 0));
  for (int line = 0; line < room && page_offset_ + line < std::ssize(lines); ++line) {
    terminal_.put(2 + line, 0, *std::next(lines.begin(), page_offset_ + line));
  }
}

}  // namespace loopscope
