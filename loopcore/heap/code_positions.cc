#include "loopcore/heap/code_positions.h"

#include "loopcore/heap/bytecode_sizes.h"

namespace loopcore::node {
namespace {

int value_or(int constant, int otherwise) { return constant != v8::kAbsent ? constant : otherwise; }

/// Seven bits to a byte, the lowest first.
std::uint64_t take_varint(std::span<const std::uint8_t>& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; !bytes.empty() && shift < 64; shift += 7) {
    const std::uint64_t byte = bytes.front();
    bytes = bytes.subspan(1);
    number |= (byte & 0x7fU) << shift;
    if (byte < 0x80) break;
  }
  return number;
}

// A position holds a flag, an offset and the number of an inlined call. The last two count from 1.
std::int64_t offset_in(std::uint64_t position) {
  return (position & 1U) != 0 ? -1 : static_cast<std::int64_t>(position >> 1U & 0x3fffffffU) - 1;
}
std::size_t inlined_call_in(std::uint64_t position) { return position >> 31U & 0xffffU; }

bool is_bytecode(Tagged object) { return type_in(map_of(object)) == v8::bytecode_type; }

/// A function's data is its bytecode, or baseline code that has that among its first fields.
Tagged bytecode_of(Tagged shared) {
  const Tagged data = field(shared, 1);
  Tagged bytecode = data;
  for (std::size_t index = 1; index <= 3 && !is_bytecode(bytecode); ++index) bytecode = field(data, index);
  return bytecode;
}

struct Code {
  std::uintptr_t start;  ///< Of its instructions.
  Tagged deoptimization_or_bytecode;
  Tagged table;
};

/// Instructions are aligned, and follow the header of the object that holds them. None of them spells its map's
/// address.
std::optional<Code> code_around(std::uintptr_t pc, Tagged& known_map) {
  constexpr std::uintptr_t kAlignment = 32;
  constexpr std::uintptr_t kPage = 4096;
  constexpr std::uintptr_t kLongestCode = 4 << 20;
  // In V8 10 one object holds both the instructions and what describes them.
  const bool is_split = v8::instructions_type != v8::kAbsent;
  const int type = value_or(v8::instructions_type, v8::code_type);
  const auto header = static_cast<std::uintptr_t>(value_or(v8::instructions_header, value_or(v8::code_header, 0)));
  const std::size_t first_field = v8::code_wrapper != v8::kAbsent ? 1 : 2;

  std::array<Tagged, kPage / kWord> words{};
  std::uintptr_t page = 0;
  for (std::uintptr_t start = pc / kAlignment * kAlignment; pc - start < kLongestCode; start -= kAlignment) {
    const std::uintptr_t object = start - header;
    if (page != object / kPage * kPage) {
      page = object / kPage * kPage;
      if (read_memory(page, words.data(), kPage) != kPage) break;
    }
    const Tagged map = words[(object - page) / kWord];
    if (known_map != 0
            ? map != known_map
            : !is_object(map) || map >> 48U != 0 || type_in(map) != type || map_of(map_of(map)) != map_of(map))
      continue;
    known_map = map;
    const Tagged code = is_split ? field(object + 1, 1) : object + 1;
    return Code{start, field(code, first_field), field(code, first_field + 1)};
  }
  return std::nullopt;
}

/// Baseline code's table has the size of its prologue, and then that of the code of each instruction in turn.
std::optional<std::int64_t> bytecode_offset_at(const Code& code, std::uintptr_t pc) {
  const auto bytecode = bytes_of(code.deoptimization_or_bytecode, static_cast<std::size_t>(v8::bytecode_header));
  const auto table = bytes_of(code.table);
  std::span<const std::uint8_t> sizes = table;
  std::uintptr_t end = code.start + take_varint(sizes);
  if (pc < end) return -1;
  for (std::size_t offset = 0; offset < bytecode.size();) {
    end += take_varint(sizes);
    if (pc < end || sizes.empty()) return offset;
    const std::size_t size = instruction_size(std::span(bytecode).subspan(offset));
    if (size == 0) break;
    offset += size;
  }
  return std::nullopt;
}

}  // namespace

std::vector<CodePositions> CodePositions::each_layout(const HeapReader& heap) {
  std::vector<CodePositions> layouts;
  if (v8::bytecode_type == v8::kAbsent || v8::bytecode_header == v8::kAbsent || v8::code_type == v8::kAbsent) return {};
  for (const std::size_t index : {3, 4}) {
    for (const unsigned flags : {1, 2}) {
      layouts.push_back(CodePositions(heap));
      layouts.back().bytecode_to_table_ = index;
      layouts.back().flags_of_an_entry_ = flags;
    }
  }
  return layouts;
}

std::optional<CodePositions> CodePositions::calibrate(const HeapReader& heap, const CodeRanges& code,
                                                      const WalkedFrame& frame,
                                                      const std::function<bool(std::int64_t offset)>& is_right) {
  for (const CodePositions& positions : each_layout(heap)) {
    // V8 has a flag to compile even code that runs once.
    const auto sites = code.is_compiled(frame.pc) ? positions.in_compiled(frame.pc, frame) : std::vector<Site>{};
    if (is_right((sites.empty() ? positions.in_bytecode(frame) : sites.front()).offset)) return positions;
  }
  return std::nullopt;
}

std::optional<CodePositions> CodePositions::fitting(const HeapReader& heap, std::span<const WalkedFrame> frames) {
  std::optional<CodePositions> best;
  std::int64_t farthest = 0;
  for (const CodePositions& positions : each_layout(heap)) {
    std::int64_t reach = 0;
    const bool all_fit = std::ranges::all_of(frames, [&](const WalkedFrame& frame) {
      const auto its = positions.reach_of_table(bytecode_of(frame.shared));
      reach += its.value_or(0);
      return its.has_value();
    });
    if (all_fit && reach > farthest) std::tie(best, farthest) = std::pair(positions, reach);
  }
  return best;
}

/// How far into the bytecode its table goes. Empty unless each entry is at the start of an instruction.
std::optional<std::int64_t> CodePositions::reach_of_table(Tagged bytecode) const {
  if (!is_bytecode(bytecode)) return 0;
  const auto instructions = bytes_of(bytecode, static_cast<std::size_t>(v8::bytecode_header));
  const auto table = bytes_of(field(bytecode, bytecode_to_table_));
  std::int64_t at = -1;
  std::int64_t instruction = 0;
  for (std::span<const std::uint8_t> rest = table; !rest.empty(); take_varint(rest)) {
    at += static_cast<std::int64_t>(take_varint(rest) >> flags_of_an_entry_ & UINT32_MAX);
    if (at >= std::ssize(instructions)) return std::nullopt;
    for (std::size_t size = 1; instruction < at && size != 0; instruction += static_cast<std::int64_t>(size))
      size = instruction_size(std::span(instructions).subspan(static_cast<std::size_t>(instruction)));
    if (at >= 0 && instruction > at) return std::nullopt;
  }
  return at + 1;
}

/// Each entry has its distance from the last in the code, above some flags, and its difference in position.
std::uint64_t CodePositions::position_at(Tagged table, std::int64_t code_offset) const {
  const auto bytes = bytes_of(table);
  std::uint64_t position = 0;
  std::int64_t at = -1;
  for (std::span<const std::uint8_t> rest = bytes; !rest.empty();) {
    at += static_cast<std::int64_t>(take_varint(rest) >> flags_of_an_entry_ & UINT32_MAX);
    if (at > code_offset) break;
    const std::uint64_t zigzag = take_varint(rest);
    position += (zigzag >> 1U) ^ -(zigzag & 1U);
  }
  return position;
}

Site CodePositions::in_bytecode(const WalkedFrame& frame) const {
  if (!is_bytecode(frame.bytecode)) return {frame.shared};
  const std::int64_t first = v8::bytecode_header - 1;
  const bool is_within =
      frame.bytecode_offset >= first - 1 && frame.bytecode_offset < first + integer(field(frame.bytecode, 1));
  return is_within ? in_bytecode(frame, frame.bytecode_offset - first) : Site{frame.shared};
}

Site CodePositions::at_await(WalkedFrame frame) const {
  frame.bytecode = bytecode_of(frame.shared);
  return in_bytecode(frame);
}

Site CodePositions::in_bytecode(const WalkedFrame& frame, std::int64_t code_offset) const {
  return {frame.shared, offset_in(position_at(field(frame.bytecode, bytecode_to_table_), code_offset))};
}

std::vector<Site> CodePositions::in_compiled(std::uintptr_t pc, const WalkedFrame& frame) const {
  const std::optional<Code> code = code_around(pc, instructions_map_);
  if (!code) return {};
  if (!is_bytecode(code->deoptimization_or_bytecode)) {
    return in_optimized(code->deoptimization_or_bytecode,
                        position_at(code->table, static_cast<std::int64_t>(pc - code->start)));
  }
  if (code->deoptimization_or_bytecode != frame.bytecode) return {};
  const auto offset = bytecode_offset_at(*code, pc);
  return {offset ? in_bytecode(frame, *offset) : Site{frame.shared}};
}

std::vector<Site> CodePositions::in_optimized(Tagged deoptimization, std::uint64_t position) const {
  struct InlinedCall {
    std::uint64_t position;
    std::int32_t function;  ///< An index of the literals. Negative if the outermost was inlined into itself.
  };
  // The defaults are those of V8 10, which does not name them. The outermost function comes just before the calls.
  const auto calls_index = static_cast<std::size_t>(value_or(v8::inlined_calls_index, 7));
  const auto literals_index = static_cast<std::size_t>(value_or(v8::literals_index, 2));
  if (integer(field(deoptimization, 1)) <= static_cast<std::int64_t>(calls_index)) return {};
  const auto unwrapped = [this](Tagged function) {
    function &= ~Tagged{2};  // It may be held weakly.
    return heap_.is_shared(function) ? function : field(function, 1);
  };
  const Tagged outermost = unwrapped(field(deoptimization, kFirstElement + calls_index - 1));
  if (!heap_.is_shared(outermost)) return {};

  std::vector<Site> sites;
  while (inlined_call_in(position) != 0 && sites.size() < segment::ScriptStack::kMostFrames) {
    const Tagged calls = field(deoptimization, kFirstElement + calls_index);
    const Tagged literals = field(deoptimization, kFirstElement + literals_index);
    const auto call =
        read_at<InlinedCall>(calls - 1 + kFirstElement * kWord + (inlined_call_in(position) - 1) * sizeof(InlinedCall));
    const Tagged function = call.function < 0
                                ? outermost
                                : unwrapped(field(literals, kFirstElement + static_cast<unsigned>(call.function)));
    sites.push_back({function, offset_in(position)});
    position = call.position;
  }
  sites.push_back({outermost, offset_in(position)});
  return sites;
}

}  // namespace loopcore::node
