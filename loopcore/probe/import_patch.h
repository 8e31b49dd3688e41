#pragma once

#include <string_view>

namespace loopcore {

/// Points a module's calls of an imported function at `replacement`, by rewriting its global offset table.
///
/// The module is the one that holds `address_in_module`; null means every module that is loaded. If its import was
/// already bound to something else, that goes into `*previous` before the first call can arrive. False if the module
/// has no such import, or cannot be changed.
bool patch_import(const void* address_in_module, std::string_view symbol, void* replacement, void** previous);
/// The same for the libraries whose path holds `library`.
bool patch_import_in(std::string_view library, std::string_view symbol, void* replacement, void** previous);

/// What the loader would bind that module's import to, a library that interposes on it included.
void* target_of_import(const void* address_in_module, const char* symbol);

}  // namespace loopcore
