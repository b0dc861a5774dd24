#include "power/changer.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"

namespace gpuwhy::power {
namespace {

bool is_ours(const SavedLimit& saved, double watts) {
  return std::ranges::any_of(saved.our_watts, [&](double ours) { return same_limit(ours, watts); });
}

Error on_card(const Card& card, const Error& error) {
  return {strf("GPU {}: {}", card.index, error.message)};
}

}  // namespace

Status Changer::recover() {
  auto saved = folder_.saved_limits();
  if (!saved) return saved.error();
  inherited_ = std::move(*saved);
  const auto restored = put_back(inherited_, "restored after an interrupted command");
  if (!restored.empty())
    notes_.push_back("put back what an interrupted command had left: " + join(restored, ", "));
  return save();
}

Status Changer::prepare(Plan& plan) {
  for (Change& change : plan) {
    const auto now = driver_.read_watts(change.card);
    if (!now) return on_card(change.card, now.error());
    change.from_watts = *now;
    const auto saved = std::ranges::find(own_, change.card.uuid, &SavedLimit::uuid);
    if (saved == own_.end()) {
      own_.push_back({change.card.uuid, *now, {change.to_watts}});
    } else if (is_ours(*saved, *now)) {
      saved->our_watts = {*now, change.to_watts};
    } else {
      return Error{strf("someone else has changed the limit of GPU {}", change.card.index)};
    }
  }
  return save();
}

Status Changer::apply(Plan& plan, const std::string& reason) {
  Status status = prepare(plan);
  for (const bool falling : {true, false}) {
    for (const Change& change : plan) {
      if (!status || same_limit(*change.from_watts, change.to_watts)) continue;
      if ((change.to_watts < *change.from_watts) != falling) continue;
      status = write(change.card, *change.from_watts, change.to_watts, reason);
    }
  }
  if (status) {
    for (const Change& change : plan)
      std::ranges::find(own_, change.card.uuid, &SavedLimit::uuid)->our_watts = {change.to_watts};
    status = save();
  }
  if (status) return status;
  const Status restored = restore("undone: " + reason);
  return Error{status.error().message + "; " +
               (restored ? "the limits are as they were" : restored.error().message)};
}

Status Changer::write(const Card& card, double from_watts, double to_watts, const std::string& reason) {
  if (const Status written = driver_.write_watts(card, to_watts); !written)
    return on_card(card, written.error());
  const auto found = driver_.read_watts(card);
  const double now_watts = found ? *found : to_watts;
  Status logged = Ok{};
  if (!same_limit(now_watts, from_watts)) {
    logged = folder_.log({system_clock().wall_ns(), acting_user(), card.index, card.uuid, from_watts,
                          now_watts, reason, simulated_});
  }
  if (!found) return on_card(card, found.error());
  if (same_limit(now_watts, to_watts)) return logged;
  // Whatever the card made of our request is ours to undo.
  const auto saved = std::ranges::find(own_, card.uuid, &SavedLimit::uuid);
  if (saved != own_.end()) saved->our_watts.push_back(now_watts);
  return Error{strf("GPU {} reads {} after it was set to {}", card.index, format_watts(now_watts),
                    format_watts(to_watts))};
}

std::vector<std::string> Changer::put_back(std::vector<SavedLimit>& limits, const std::string& reason) {
  std::vector<std::string> restored;
  // True when nothing is left to do for that card.
  const auto settle = [&](const SavedLimit& saved, bool falling_only) {
    const auto card = std::ranges::find(cards_, saved.uuid, &Card::uuid);
    if (card == cards_.end() || !card->readable) return false;
    if (falling_only && std::ranges::max(saved.our_watts) <= saved.old_watts) return false;
    const auto now = driver_.read_watts(*card);
    if (!now) return false;
    if (same_limit(*now, saved.old_watts)) return true;
    if (!is_ours(saved, *now)) {
      notes_.push_back(
          strf("GPU {} stays at {}, which someone else has set", card->index, format_watts(*now)));
      return true;
    }
    if (const Status written = write(*card, *now, saved.old_watts, reason); !written) {
      notes_.push_back(written.error().message);
      // It may be only the log that failed.
      const auto after = driver_.read_watts(*card);
      if (!after || !same_limit(*after, saved.old_watts)) return false;
    }
    restored.push_back(strf("GPU {} to {}", card->index, format_watts(saved.old_watts)));
    return true;
  };
  for (const bool falling_only : {true, false})
    std::erase_if(limits, [&](const SavedLimit& saved) { return settle(saved, falling_only); });
  return restored;
}

Status Changer::restore(const std::string& reason) {
  put_back(own_, reason);
  Status saved = save();
  if (own_.empty()) return saved;
  std::vector<std::string> names;
  names.reserve(own_.size());
  for (const SavedLimit& limit : own_) {
    names.push_back(strf("GPU {} to {}", std::ranges::find(cards_, limit.uuid, &Card::uuid)->index,
                         format_watts(limit.old_watts)));
  }
  return Error{strf("could not put back {}; the next power command tries again", join(names, ", "))};
}

Status Changer::keep() {
  std::erase_if(inherited_, [&](const SavedLimit& saved) {
    return std::ranges::count(own_, saved.uuid, &SavedLimit::uuid) > 0;
  });
  own_.clear();
  return save();
}

Status Changer::save() const {
  std::vector<SavedLimit> all = own_;
  all.insert(all.end(), inherited_.begin(), inherited_.end());
  return folder_.save_limits(all);
}

}  // namespace gpuwhy::power
