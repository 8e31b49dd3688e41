#include "agent/model/notes.h"

#include <bit>

namespace loopscope {
namespace {

/// Word 0 says that the rest is whole. It changes with the layout of Notes.
constexpr std::uint64_t kWritten = 0x6e6f746573'000001;

template <class Part>
using WordsOf = std::array<std::uint64_t, sizeof(Part) / sizeof(std::uint64_t)>;

static_assert(sizeof(Notes) < sizeof(segment::Segment::notes) && offsetof(Notes, bookmark) == 0);

template <class Part>
void write_from_start(segment::Segment& segment, const Part& part) {
  std::size_t at = 1;
  for (const std::uint64_t word : std::bit_cast<WordsOf<Part>>(part)) {
    segment.notes[at++].store(word, std::memory_order_relaxed);
  }
}

}  // namespace

std::optional<Notes> read_notes(const segment::Segment& untrusted) {
  if (untrusted.notes[0] != kWritten) return std::nullopt;
  WordsOf<Notes> words{};
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = untrusted.notes[i + 1].load(std::memory_order_relaxed);
  return std::bit_cast<Notes>(words);
}

void write_notes(segment::Segment& segment, const Notes& notes) {
  write_from_start(segment, notes);
  segment.notes[0] = kWritten;
}

void write_bookmark(segment::Segment& segment, const Bookmark& bookmark) { write_from_start(segment, bookmark); }

}  // namespace loopscope
