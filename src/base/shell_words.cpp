#include "base/shell_words.hpp"

#include <algorithm>

namespace gpuwhy {
namespace {

bool needs_no_quotes(std::string_view word, std::string_view signs) {
  return !word.empty() && !word.starts_with('=') && std::ranges::all_of(word, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           signs.find(c) != std::string_view::npos;
  });
}

}  // namespace

std::string shell_quote(std::string_view word) {
  if (needs_no_quotes(word, "_-./,:+")) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) {
    // Within single quotes fish still acts on a backslash, and csh on '!'.
    if (c == '\'' || c == '\\' || c == '!') {
      quoted += {'\'', '\\', c, '\''};
    } else {
      quoted += c;
    }
  }
  return quoted + "'";
}

std::string shell_line(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    const bool is_argument = !line.empty();
    if (is_argument) line += ' ';
    line += is_argument && needs_no_quotes(word, "_-./,:+=@") ? word : shell_quote(word);
  }
  return line;
}

}  // namespace gpuwhy
