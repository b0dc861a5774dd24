#include "cli/power_session.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <functional>

#include "base/format.hpp"
#include "base/terminal.hpp"
#include "cli/live.hpp"
#include "power/output.hpp"

namespace gpuwhy {

Result<std::unique_ptr<PowerSession>> PowerSession::open(const Arguments& arguments,
                                                         const GpuMetricSet& metrics,
                                                         const char* usual_demo) {
  Arguments chosen = arguments;
  if (arguments.text(kDemoOption.name) == "") chosen.values[std::string(kDemoOption.name)] = usual_demo;
  auto options = live_options(chosen);
  if (!options) return options.error();
  std::unique_ptr<PowerSession> session(new PowerSession);
  session->folder_ = power::state_folder_path();
  if (arguments.has(kDemoOption.name)) {
    session->folder_ = environment("TMPDIR", "/tmp") + "/gpuwhy-demo-XXXXXX";
    if (mkdtemp(session->folder_.data()) == nullptr)
      return Error{strf("cannot make {}: {}", session->folder_, error_text(errno))};
    session->demo_ = true;
    setenv("GPUWHY_SIM_LIMITS", session->folder_.c_str(), 1);
  }
  // Every card is read, since any may have a limit to be put back.
  session->selection_ = std::exchange(options->gpus, {});
  options->plan.metrics = power::card_metrics() | metrics;
  options->host = false;
  fast_forward_demo(arguments, 0, *options);
  session->driver_ = power::isolated_limit_driver(
      options->start_backend,
      options->other_backends.empty() ? options->start_backend : options->other_backends.front().start);
  session->sampler_ = std::make_unique<Sampler>(std::move(*options));
  if (const Status read = session->read_cards(); !read) return with_demo_hint(read.error(), arguments);
  if (const Status known = session->selection_.check(session->frame_.gpus); !known) return known.error();
  return session;
}

PowerSession::~PowerSession() {
  std::error_code ignored;
  if (demo_) std::filesystem::remove_all(folder_, ignored);
}

Status PowerSession::read_cards() {
  auto frame = sampler_->sample().value_or(Error{"interrupted"});
  if (!frame) return frame.error();
  frame_ = std::move(*frame);
  return Ok{};
}

Result<power::Changer*> PowerSession::lock(const std::string& purpose, std::int64_t patience_ns) {
  auto folder = power::StateFolder::lock(folder_, purpose, patience_ns);
  if (!folder) return folder.error();
  changer_ = std::make_unique<power::Changer>(std::move(*folder), *driver_, power::cards_of(frame_),
                                              frame_.simulated);
  const Status recovered = changer_->recover();
  tell_notes();
  if (!recovered) return recovered.error();
  if (const Status read = read_cards(); !read) return read.error();
  return changer_.get();
}

std::vector<power::Card> PowerSession::chosen_cards() const {
  std::vector<power::Card> cards = power::cards_of(frame_);
  std::erase_if(cards, [&](const power::Card& card) { return !card.is_in(selection_); });
  return cards;
}

std::vector<power::Card> PowerSession::cards_to_change() const {
  std::vector<power::Card> cards = chosen_cards();
  const auto bystander = std::mem_fn(&power::Card::is_bystander);
  if (selection_.empty() && !std::ranges::all_of(cards, bystander)) std::erase_if(cards, bystander);
  return cards;
}

void PowerSession::tell_notes() {
  for (const std::string& note : changer_->take_notes()) tell(note);
}

void warn_of_forgetting(const std::vector<power::Card>& cards) {
  std::vector<power::Card> forgetting = cards;
  std::erase_if(forgetting, [](const power::Card& card) { return !card.forgets; });
  if (forgetting.empty()) return;
  tell(
      strf("persistence mode is off on GPU {}, so the limit may last only while a program has the card open; "
           "run nvidia-persistenced, or 'gpuwhy serve'",
           power::index_list(forgetting)));
}

}  // namespace gpuwhy
