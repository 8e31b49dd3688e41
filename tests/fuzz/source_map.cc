// The input is a source map, and also the mappings of one.

#include "agent/symbols/source_map.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  for (const std::string& document : {text, R"({"sources":["a.ts","../b.ts"],"mappings":")" + text + "\"}"}) {
    const auto map = loopscope::SourceMap::parse(document);
    for (std::uint32_t line = 0; map && line < 4; ++line) (void)map->find(line, line * 7, "/app");
  }
  return 0;
}
