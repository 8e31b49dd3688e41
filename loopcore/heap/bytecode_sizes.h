#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace loopcore::node {

/// The size of the instruction with which some of V8's bytecode begins. Zero if that cannot be known.
std::size_t instruction_size(std::span<const std::uint8_t> bytecode);

}  // namespace loopcore::node
