// Looking for libraries by the shell's patterns.
#pragma once

#include <glob.h>

#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::tracer {

// The pattern that matches only this path.
inline std::string as_pattern(std::string_view path) {
  std::string pattern;
  for (const char c : path) {
    if (c == '*' || c == '?' || c == '[' || c == '\\') pattern += '\\';
    pattern += c;
  }
  return pattern;
}

// The last by name first, since that is usually the newest version.
inline std::vector<std::string> paths_matching(const std::string& pattern) {
  std::vector<std::string> paths;
  glob_t matches{};
  if (glob(pattern.c_str(), 0, nullptr, &matches) == 0) {
    for (std::size_t i = matches.gl_pathc; i-- > 0;) paths.emplace_back(matches.gl_pathv[i]);
  }
  globfree(&matches);
  return paths;
}

}  // namespace gpuwhy::tracer
