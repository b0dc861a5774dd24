// The command line that reaches one host.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "ssh/remote_hosts.hpp"

namespace gpuwhy {

// "a,b,ml@c", each once. Whatever ssh could take for an option is a wrong call.
Result<std::vector<std::string>> parse_targets(std::string_view list);

// The words of GPUWHY_SSH, or "ssh", with the first as the path of a program that exists.
Result<std::vector<std::string>> find_ssh();

// Runs `command` in the host's shell, with no prompt and no terminal.
std::vector<std::string> ssh_call(std::vector<std::string> ssh, const std::string& target,
                                  std::int64_t timeout_ns, const std::string& command);

std::vector<std::string> ssh_call(std::vector<std::string> ssh, const std::string& target,
                                  const RemoteOptions& options);

}  // namespace gpuwhy
