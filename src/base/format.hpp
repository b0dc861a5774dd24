// fmt behind its small header: only format.cpp compiles the formatter itself.
#pragma once

#include <fmt/core.h>

#include <string>

namespace gpuwhy {

std::string format_packed(fmt::string_view pattern, fmt::format_args arguments);

template <typename... Args>
std::string strf(fmt::format_string<Args...> pattern, Args&&... arguments) {
#if FMT_VERSION >= 100000
  return format_packed(pattern.get(), fmt::make_format_args(arguments...));
#else
  return format_packed(pattern, fmt::make_format_args(arguments...));
#endif
}

}  // namespace gpuwhy
