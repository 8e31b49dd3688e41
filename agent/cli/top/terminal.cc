#include "agent/cli/top/terminal.h"

#include <poll.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <cwchar>
#include <stdexcept>

#include "exporters/text/loop_table.h"

#define NCURSES_NOMACROS
#include <curses.h>

namespace loopscope {
namespace {

constexpr short kRedPair = text::kPhaseSymbols.size() + 1;
/// In the order of kPhaseSymbols. Red is kept for what is blocked.
constexpr std::array<short, text::kPhaseSymbols.size()> kPhaseColours{
    COLOR_YELLOW, COLOR_CYAN, COLOR_WHITE, COLOR_BLUE, COLOR_GREEN, COLOR_MAGENTA, -1};

std::wstring wide(const std::string& text) {
  std::wstring characters(text.size(), L'\0');
  characters.resize(std::min(std::mbstowcs(characters.data(), text.c_str(), characters.size()), characters.size()));
  return characters;
}

int columns_in(const std::wstring& characters) {
  int sum = 0;
  for (const wchar_t character : characters) sum += std::max(wcwidth(character), 0);
  return sum;
}

}  // namespace

Terminal::Terminal() {
  std::setlocale(LC_CTYPE, "C.UTF-8");  // Like all of loopscope's output, and a container has no locale set.
  if (newterm(nullptr, stdout, stdin) == nullptr) {
    throw std::runtime_error(
        "this terminal is unknown; set TERM=xterm, or get a plain table with `loopscope top | cat`");
  }
  cbreak();
  noecho();
  keypad(stdscr, true);
  curs_set(0);
  set_escdelay(50);
  const char* no_colour = std::getenv("NO_COLOR");
  has_colours_ = has_colors() && (no_colour == nullptr || *no_colour == '\0');
  if (!has_colours_) return;
  start_color();
  use_default_colors();
  for (std::size_t i = 0; i < kPhaseColours.size(); ++i) init_pair(static_cast<short>(i + 1), kPhaseColours[i], -1);
  init_pair(kRedPair, COLOR_RED, -1);
}

Terminal::~Terminal() { endwin(); }

int Terminal::width() { return COLS; }
int Terminal::height() { return LINES; }
int Terminal::columns_of(const std::string& text) { return columns_in(wide(text)); }
void Terminal::begin_frame() { erase(); }

int Terminal::put(int row, int column, const std::string& text, Style style, int room) const {
  room = std::min(room < 0 ? COLS : room, COLS - column);
  if (room <= 0) return column;
  std::wstring characters = wide(text);
  if (columns_in(characters) > room) {
    characters.resize(std::min(characters.size(), static_cast<std::size_t>(room) * 2));
    while (columns_in(characters) >= room) characters.pop_back();
    characters += L'…';
  }
  const int red = has_colours_ ? COLOR_PAIR(kRedPair) : 0;
  const std::array<attr_t, 6> attributes{A_NORMAL, A_BOLD, A_DIM, A_REVERSE, A_REVERSE | A_BOLD | red, A_BOLD | red};
  attrset(static_cast<int>(attributes[static_cast<std::size_t>(style)]));
  mvaddwstr(row, column, characters.c_str());
  return column + columns_in(characters);
}

void Terminal::put_phase(int row, int column, char letter) const {
  const auto* symbol = std::ranges::find(text::kPhaseSymbols, letter, &text::PhaseSymbol::letter);
  if (!has_colours_ || symbol == text::kPhaseSymbols.end()) {
    put(row, column, {letter}, letter == text::kIdleSymbol ? Style::kFaint : Style::kPlain);
    return;
  }
  attrset(COLOR_PAIR(static_cast<int>(symbol - text::kPhaseSymbols.begin()) + 1));
  mvaddwstr(row, column, L"▇");
}

Terminal::Key Terminal::end_frame(std::chrono::milliseconds patience) {
  refresh();
  // Once the terminal has gone, reading would return at once, for ever.
  if (pollfd input{STDIN_FILENO, 0, 0}; poll(&input, 1, 0) > 0) return Key::kQuit;
  timeout(static_cast<int>(patience.count()));
  switch (getch()) {
    case KEY_UP:
    case 'k': return Key::kUp;
    case KEY_DOWN:
    case 'j': return Key::kDown;
    case KEY_PPAGE: return Key::kPageUp;
    case KEY_NPAGE:
    case ' ': return Key::kPageDown;
    case KEY_HOME:
    case 'g': return Key::kHome;
    case KEY_END:
    case 'G': return Key::kEnd;
    case KEY_ENTER:
    case KEY_RIGHT:
    case '\n': return Key::kEnter;
    case KEY_BACKSPACE:
    case KEY_LEFT:
    case '\x1b': return Key::kBack;
    case 'q': return Key::kQuit;
    default: return Key::kNone;
  }
}

}  // namespace loopscope
