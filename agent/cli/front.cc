// bin/loopscope. Loading the agent's libraries takes as long as starting Node, and `exec` needs none of them. So this
// small program does the usual forms of `exec` itself, and becomes libexec/loopscope for all else.

#include <cstdlib>
#include <exception>

#include "agent/cli/commands.h"
#include "agent/launch/launch.h"
#include "loopcore/segment/handshake.h"

int main(int argc, char** argv) try {
  using namespace loopscope;
  std::vector<std::string> words(argv, argv + argc);
  const bool names_folder = argc > 3 && words[2] == "--dir" && !words[3].empty() && !words[3].starts_with('-');
  const int dashes = names_folder ? 4 : 2;
  if (argc > dashes + 1 && words[1] == "exec" && words[static_cast<std::size_t>(dashes)] == "--") {
    const char* folder = names_folder ? argv[3] : std::getenv(loopcore::segment::kFolderVariable);
    return exec_command({{words.begin() + dashes + 1, words.end()}, folder != nullptr ? folder : ""});
  }
  const std::filesystem::path home = installation();
  words.front() = home / "libexec/loopscope";
  // A package brings its own libraries, and the loader that belongs to them.
  if (const auto loader = home / "libexec/loopscope-agent"; std::filesystem::exists(loader))
    words.insert(words.begin(), {loader, "--library-path", home / "libexec/libraries"});
  return become(words);
} catch (const std::exception& error) {
  loopscope::say(error.what());
  return loopscope::kFailure;
}
