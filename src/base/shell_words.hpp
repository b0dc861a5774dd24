// Text that a shell takes as it is: sh, csh and fish alike.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy {

std::string shell_quote(std::string_view word);  // One word, at any place in a command.

// A command as it could be typed again. Arguments such as --rate=0.1 go without quotes.
std::string shell_line(const std::vector<std::string>& words);

}  // namespace gpuwhy
