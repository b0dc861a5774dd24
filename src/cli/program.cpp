#include "cli/program.hpp"

#include <algorithm>
#include <csignal>
#include <exception>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/shortage.hpp"
#include "base/spelling.hpp"
#include "base/system.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "cli/command_table.hpp"
#include "cli/fleet_options.hpp"
#include "render/page.hpp"

#ifdef GPUWHY_HAS_DCGM
#include "sources/dcgm/helper.hpp"
#endif

namespace gpuwhy {
namespace {

constexpr int kCouldNot = 1;
constexpr int kWrongCall = 2;

struct Entry {
  std::string_view name;
  std::string_view summary;
};

constexpr Entry kEntries[] = {
    {"", "Show every GPU, what limits it, and who is using it."},
    {"top", "Watch it all on a live screen, or replay a recording or log."},
    {"explain", "Name the bottleneck, with evidence and advice: live, or from a recording or log."},
    {"run", "Run a job, then report on it."},
    {"record", "Keep readings in a file."},
    {"history", "Print or export the readings of the agent, a recording or a log."},
    {"diff", "Say what changed between two runs."},
    {"ps", "List GPU processes and their owners, or those that hold memory for nothing."},
    {"kill", "End a GPU process, after checking that it is the right one."},
    {"free", "Print unused cards, as a value for CUDA_VISIBLE_DEVICES."},
    {"doctor", "Check the chain from the PCI bus to PyTorch, and say how to mend it."},
    {"bench", "Measure matmuls, memory and links beside the CPU and the rated peak, and verify them."},
    {"power", "Show and set power limits, or find the best one for a job."},
    {"power show", "Show each card's power limit and range, and the latest changes."},
    {"power set", "Set power limits: in watts, as a part of the default, from a budget or from a profile."},
    {"power reset", "Put power limits back to the default."},
    {"power tune", "Try limits under a running job, and recommend the one with the most work per watt."},
    {"trace", "Record a timeline of kernels and copies, or explain one from PyTorch, JAX or nsys."},
    {"trace record", "Run a CUDA program, here or through ssh, and record its kernels, copies and calls."},
    {"trace summary", "Say where a trace's time went, and what to change."},
    {"trace view", "Show a trace as a timeline in the browser."},
    {"trace diff", "Say what changed between two traces."},
    {"trace export", "Write a trace as Chrome JSON, for Perfetto, or as CSV."},
    {"serve", "Run the node agent: /metrics, health, history, alerts and a JSON API."},
    {"smi", "Stand in for nvidia-smi: its table, queries, monitors and exit statuses."},
    {"zabbix", "Answer an item key of Zabbix; without one, list them."},
    {"dcgm-exporter", "Stand in for dcgm-exporter: its flags, variables, counters file and series."},
    {"gpustat", "Stand in for gpustat: its flags, its lines and its JSON."},
    {"dcgm", "Make DCGM let go of the cards' counters for a profiler, or take them back."},
    {"dcgm release", "Make DCGM let go of the counters: while a command runs, or until 'dcgm resume'."},
    {"dcgm resume", "Give DCGM the counters back."},
    {"agent", "Ask the running agent for its health, or to let go of the driver."},
    {"alerts", "List the agent's alerts, or try rules on a recording or log."},
    {"usage", "Say who used the GPUs, how well, at what cost, and whether more are needed."},
    {"metrics", "List the metrics, and what each really measures."},
    {"manual", "Print a command's man page, or write them all."},
    {"completion", "Print the completions for bash, zsh or fish."},
};

std::span<const CommandFactory> running_commands;

bool takes_value(std::string_view word) {
  return word == kGpuOption.name || word == kSshOption.name || word == kRemoteCommandOption.name ||
         std::ranges::count(kFleetOptions, word, &Option::name) > 0;
}

// "trace summary" is a member of the group "trace", which is no command itself.
std::vector<Entry> members_of(const Entry& group) {
  std::vector<Entry> members;
  for (const Entry& entry : kEntries) {
    const std::size_t blank = entry.name.find(' ');
    if (blank != entry.name.npos && entry.name.substr(0, blank) == group.name)
      members.push_back({entry.name.substr(blank + 1), entry.summary});
  }
  return members;
}

// Removes the command's name from `words`. Flags may come before it.
const Entry& take_entry(std::vector<std::string>& words) {
  if (!words.empty() && words.front() == "help") words.front() = "--help";
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    if (word->starts_with('-') || (word != words.begin() && takes_value(word[-1]))) continue;
    const auto* entry = std::ranges::find(kEntries, *word, &Entry::name);
    if (entry == std::end(kEntries) || entry->name.empty()) break;
    word =
        std::find_if(words.erase(word), words.end(), [](const auto& next) { return !next.starts_with('-'); });
    if (word == words.end()) return *entry;
    const auto* member = std::ranges::find(kEntries, strf("{} {}", entry->name, *word), &Entry::name);
    if (member == std::end(kEntries)) return *entry;
    words.erase(word);
    return *member;
  }
  return kEntries[0];
}

// A name that is too long for its column gets a line of its own.
void add_help_row(Page& page, std::string_view name, int width, std::string_view help) {
  if (std::ssize(name) >= width) page.gap(2).add(std::exchange(name, ""), Tone::info).end_line();
  page.gap(2).left(name, width, Tone::info).paragraph(help);
}

// The Windows program has only its own commands, and no second executable for the others.
bool is_offered(const Entry& entry) {
  return !kOnWindows || std::ranges::any_of(running_commands,
                                            [&](CommandFactory make) { return make().name == entry.name; });
}

std::string help_for(const Entry& entry, const Command& command) {
  Page page(describe_terminal(Stream::out));
  page.paragraph(entry.summary);
  page.end_line();
  page.add(strf("Usage: gpuwhy {} [OPTIONS]", entry.name.empty() ? "[COMMAND]" : entry.name), Tone::strong)
      .gap(1);
  page.add(command.operands.usage, Tone::strong).end_line();
  const auto section = [&](std::string_view title) {
    page.end_line();
    page.add(title, Tone::strong).end_line();
  };
  if (entry.name.empty()) {
    section("Commands (each takes --help):");
    for (const Entry& other : std::span(kEntries).subspan(1)) {
      if (other.name.find(' ') == other.name.npos && is_offered(other))
        add_help_row(page, other.name, 10, other.summary);
    }
  }
  section("Options:");
  for (const Option& option : command.options) {
    const std::string letter = option.letter != 0 ? strf("-{}, ", option.letter) : "";
    const bool apart = !option.value.empty() && !option.value.starts_with('[');
    add_help_row(page, strf("{}{}{}{}", letter, option.name, apart ? " " : "", option.value), 24,
                 option.help);
  }
  if (entry.name.empty()) page.gap(2).left("--version", 24, Tone::info).paragraph("print the version");
  section("Examples:");
  // Never wrapped, so that each can be pasted.
  std::string text = page.text();
  for (const std::string_view example : command.examples) text += strf("  {}\n", example);
  return text;
}

bool asks_for_help(const Command& command, const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word == "--help" || word == "-h") return true;
    if (word == "--" || (command.operands.command_line && !word.starts_with('-'))) break;
  }
  return false;
}

Result<int> offer_members(const Entry& group, const std::vector<std::string>& words) {
  Page page(describe_terminal(Stream::out));
  page.paragraph(group.summary);
  page.end_line();
  page.add(strf("Usage: gpuwhy {} COMMAND [OPTIONS]", group.name), Tone::strong).end_line();
  page.end_line();
  page.add("Commands (each takes --help):", Tone::strong).end_line();
  std::vector<std::string> names;
  for (const Entry& member : members_of(group)) {
    page.gap(2).left(member.name, 10, Tone::info).paragraph(member.summary);
    names.emplace_back(member.name);
  }
  page.end_line();
  page.add("Examples:", Tone::strong).end_line();
  page.gap(2).paragraph(strf("gpuwhy {} {} --demo", group.name, names.front()));
  if (asks_for_help({}, words)) return print_and_succeed(page.text());
  return wrong_call(strf("{0} needs one of these commands after it: {1}; see 'gpuwhy {0} --help'", group.name,
                         join(names, ", ")));
}

Error unknown_command(const std::string& word) {
  std::vector<std::string> names = {"--version"};
  for (const Entry& entry : std::span(kEntries).subspan(1)) names.emplace_back(entry.name);
  const auto meant = path_exists(word) ? "explain " + word : closest_spelling(word, names);
  return wrong_call(strf("there is no command '{}'{}; see 'gpuwhy --help'", word,
                         meant ? strf(" (did you mean 'gpuwhy {}'?)", *meant) : ""));
}

std::string called_as(std::string_view path) {
  if (!kOnWindows) return std::string(path.substr(path.rfind('/') + 1));
  const std::string name = to_lower(path.substr(path.find_last_of("/\\:") + 1));
  return name.substr(0, name.rfind(".exe"));
}

Result<int> dispatch(int argc, char** argv, std::span<const CommandFactory> commands, bool has_all_commands) {
  std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  // A link with another tool's name is that command.
  const std::string self = called_as(argc > 0 ? argv[0] : "");
  if (self == "nvidia-smi") words.emplace(words.begin(), "smi");
  if (self == "dcgm-exporter" || self == "gpustat") words.emplace(words.begin(), self);
  if (words.size() == 1 && words[0] == "--version") return print_and_succeed("gpuwhy " GPUWHY_VERSION "\n");
  const Entry& entry = take_entry(words);
  if (entry.name.empty() && !words.empty() && !words[0].starts_with('-')) return unknown_command(words[0]);
  if (!is_offered(entry))
    return Error{strf("'{}' is not in the Windows program; use the Linux one, as in WSL2", entry.name)};
  if (!members_of(entry).empty()) return offer_members(entry, words);
  std::string_view wanted = entry.name;
  for (const CommandFactory make : commands) {
    const Command command = make();
    if (command.name != entry.name) continue;
    if (asks_for_help(command, words)) return print_and_succeed(help_for(entry, command));
#ifdef SIGCHLD
    // Left ignored by our parent, it would make every failed squeue or alert command look like a success.
    // A command that runs the user's program sees to this itself.
    if (!command.operands.command_line) std::signal(SIGCHLD, SIG_DFL);
#endif
    if (command.own_syntax) return command.run({.operands = std::move(words)});
    const auto arguments = parse_arguments(command, std::move(words));
    if (arguments && !has_all_commands && arguments->has(command.full_option)) {
      wanted = command.full_option;
      break;
    }
    if (arguments && !has_all_commands && command.full_with_operands && !arguments->operands.empty()) break;
    if (arguments && !has_all_commands && command.wants_full != nullptr && command.wants_full(*arguments))
      break;
    if (arguments) return command.run(*arguments);
    return wrong_call(strf("{}; see 'gpuwhy {}{}--help'", arguments.error().message, entry.name,
                           entry.name.empty() ? "" : " "));
  }
  const auto full = has_all_commands ? std::nullopt : find_companion("gpuwhy-full");
  if (!full)
    return Error{strf("'{}' needs gpuwhy-full, which is not beside this program; run 'make build'", wanted)};
  return Error{strf("cannot start {}: {}", *full, error_text(replace_process(*full, argv)))};
}

}  // namespace

Result<int> print_and_succeed(std::string_view text) {
  const Status printed = print(text);
  return printed ? Result<int>(0) : printed.error();
}

Result<CommandTable> command_table() {
  std::vector<Command> commands;
  for (const CommandFactory make : running_commands) commands.push_back(make());
  CommandTable table;
  for (const Entry& entry : kEntries) {
    const auto command = std::ranges::find(commands, entry.name, &Command::name);
    if (command == commands.end() && members_of(entry).empty())
      return Error{strf("internal error: this program lacks the command '{}'", entry.name)};
    table.push_back({entry.name, entry.summary, command == commands.end() ? Command() : *command});
  }
  return table;
}

std::string help_of(const Command& command) {
  return help_for(*std::ranges::find(kEntries, command.name, &Entry::name), command);
}

int run_program(int argc, char** argv, std::span<const CommandFactory> commands, bool has_all_commands) {
  running_commands = commands;
  on_uncaught_shortage(exit_for_shortage);
#ifdef GPUWHY_HAS_DCGM
  dcgm::serve_if_helper(argc, argv);
#endif
  try {
    const Result<int> status = dispatch(argc, argv, commands, has_all_commands);
    if (status) return *status;
    tell(status.error().message);
    return status.error().wrong_call ? kWrongCall : kCouldNot;
  } catch (const std::exception& exception) {
    const std::string_view shortage = shortage_in(exception);
    tell(shortage.empty() ? std::string("internal error: ") + exception.what() : std::string(shortage));
    return kCouldNot;
  }
}

}  // namespace gpuwhy
