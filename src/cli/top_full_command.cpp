// `top FILE`, `top --ssh`, and `top` with an agent's history.
#include "agent/client.hpp"
#include "cli/inputs.hpp"
#include "cli/live.hpp"
#include "cli/program.hpp"
#include "cli/ssh_options.hpp"
#include "cli/top.hpp"
#include "tui/file_feed.hpp"
#include "tui/remote_feed.hpp"

namespace gpuwhy {
namespace {

using FeedResult = Result<std::unique_ptr<tui::Feed>>;

FeedResult open_hosts(const Arguments& arguments) {
  const auto interval_ns = top_interval_ns(arguments);
  if (!interval_ns) return interval_ns.error();
  auto hosts = remote_hosts_from(arguments, *interval_ns);
  if (!hosts) return hosts.error();
  return tui::remote_feed(std::move(*hosts));
}

FeedResult open_file(const Arguments& arguments) {
  auto input = arguments.operands.empty()
                   ? open_agent_input(arguments)
                   : open_input(arguments.operands.front(), arguments, Shown::on_a_screen);
  if (!input) return input.error();
  std::string name = input->name.substr(input->name.rfind('/') + 1);
  if (!input->recording) {
    FeedResult feed = tui::log_feed(std::move(name), std::move(input->frames));
    // Read behind the screen, a silent pipe would freeze it.
    while (feed && input->piped && (*feed)->wake_ns() != INT64_MAX) {
      if (const auto read = (*feed)->advance(); !read) return read.error();
    }
    return feed;
  }
  return tui::recording_feed(std::move(name), *input->frames, input->recording, input->range,
                             *selection_from(arguments));
}

void reach_into_history(tui::Feed& feed, const Arguments& arguments) {
  const auto socket = agent::locate_agent(std::nullopt);
  const Status added =
      socket ? tui::add_agent_past(feed, agent::history_over_socket(*socket), *selection_from(arguments))
             : socket.error();
  if (!added) feed.notes.push_back("The agent's history is not shown: " + added.error().message);
}

Result<int> show(const Arguments& arguments) {
  const bool hosts = arguments.has(kSshOption.name);
  if (arguments.operands.empty() && !hosts && !names_agent_history(arguments)) {
    return show_live_top(arguments, [&](tui::Feed& feed) {
      if (agent_can_help(arguments)) reach_into_history(feed, arguments);
    });
  }
  if (const Status fit = check_top_call(arguments); !fit) return fit.error();
  const FeedResult feed = hosts ? open_hosts(arguments) : open_file(arguments);
  return feed ? show_on_screen(**feed, arguments) : feed.error();
}

}  // namespace

Command top_with_files_command() {
  Command command = top_command();
  command.run = show;
  return command;
}

}  // namespace gpuwhy
