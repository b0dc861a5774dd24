#include "store/retention.hpp"

#include "store/database.hpp"
#include "store/encoding.hpp"

namespace gpuwhy {
namespace {

// A transaction holds each page that it changes in memory, and SQLite searches its whole list of free pages
// for each that it gives back. So a portion frees about this much, and gives it back before the next begins.
constexpr std::int64_t kPortionBytes = std::int64_t{4} << 20U;
constexpr const char* kVacuumPortion = "PRAGMA incremental_vacuum(1024)";

std::int64_t number_or_zero(Database& database, const char* sql) { return database.number(sql).value_or(0); }

bool deleted_any(Database& database) { return number_or_zero(database, "SELECT changes()") > 0; }

std::int64_t used_bytes(Database& database) {
  return (number_or_zero(database, "PRAGMA page_count") - number_or_zero(database, "PRAGMA freelist_count")) *
         number_or_zero(database, "PRAGMA page_size");
}

// These two stop once no more than `floor_bytes` are in use, and then give true.
bool keep_to_age(Database& database, const Retention& retention, std::int64_t now_ns,
                 std::int64_t spared_batch, std::int64_t floor_bytes) {
  if (retention.age_ns == 0 && retention.frame_age_ns == 0) return false;
  const auto cutoff_ns = [&](std::int64_t age_ns) {
    return age_ns > 0 ? store::minus(now_ns, age_ns) : INT64_MIN;
  };
  while (used_bytes(database) > floor_bytes) {
    database.run(
        "DELETE FROM chunks WHERE id IN (SELECT id FROM chunks"
        " WHERE batch < ? AND (last_ns < ? OR (step_ns = 0 AND last_ns < ?)) LIMIT 16)",
        {spared_batch, cutoff_ns(retention.age_ns), cutoff_ns(retention.frame_age_ns)});
    if (deleted_any(database)) continue;
    database.run("DELETE FROM events WHERE id IN (SELECT id FROM events WHERE time_ns < ? LIMIT 1024)",
                 {cutoff_ns(retention.age_ns)});
    if (!deleted_any(database)) return false;
  }
  return true;
}

// Frames go first, but they keep half of the room: roll-ups of long ago must not crowd out the last hour.
bool keep_to_size(Database& database, std::int64_t size_bytes, std::int64_t spared_batch,
                  std::int64_t floor_bytes) {
  if (size_bytes == 0 || used_bytes(database) <= size_bytes) return false;
  std::int64_t frame_bytes = number_or_zero(
      database, "SELECT sum(length(data)) FROM chunks WHERE id IN (SELECT id FROM chunks WHERE step_ns = 0)");
  const auto delete_frames = [&](std::int64_t batch) {
    frame_bytes -=
        database.number("SELECT sum(length(data)) FROM chunks WHERE batch = ? AND step_ns = 0", {batch})
            .value_or(0);
    database.run("DELETE FROM chunks WHERE batch = ? AND step_ns = 0", {batch});
  };
  while (used_bytes(database) > size_bytes) {
    if (used_bytes(database) <= floor_bytes) return true;
    const auto with_frames =
        frame_bytes > size_bytes / 2
            ? database.number("SELECT min(batch) FROM chunks WHERE step_ns = 0 AND batch < ?", {spared_batch})
            : std::nullopt;
    if (with_frames) {
      delete_frames(*with_frames);
    } else if (const auto oldest =
                   database.number("SELECT min(batch) FROM chunks WHERE batch < ?", {spared_batch})) {
      delete_frames(*oldest);
      database.run("DELETE FROM chunks WHERE batch = ?", {*oldest});
      database.run("DELETE FROM events WHERE time_ns < (SELECT min(first_ns) FROM chunks)");
    } else {
      database.run("DELETE FROM events WHERE id IN (SELECT id FROM events ORDER BY id LIMIT 64)");
      if (!deleted_any(database)) break;
    }
  }
  return false;
}

// True if there are more to give.
bool give_pages_back(Database& database) {
  const std::int64_t free_before = number_or_zero(database, "PRAGMA freelist_count");
  database.run(kVacuumPortion);
  const std::int64_t free_after = number_or_zero(database, "PRAGMA freelist_count");
  return free_after > 0 && free_after < free_before;
}

}  // namespace

bool apply_retention(Database& database, const Retention& retention, std::int64_t now_ns,
                     std::int64_t spared_batch) {
  if (give_pages_back(database)) return true;
  const std::int64_t floor_bytes = used_bytes(database) - kPortionBytes;
  const bool more = keep_to_age(database, retention, now_ns, spared_batch, floor_bytes) ||
                    keep_to_size(database, retention.size_bytes, spared_batch, floor_bytes);
  return give_pages_back(database) || more;
}

}  // namespace gpuwhy
