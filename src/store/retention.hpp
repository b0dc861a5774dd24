#pragma once

#include <cstdint>

namespace gpuwhy {

class Database;

// 0 means no limit.
struct Retention {
  static constexpr std::int64_t kLeastSizeBytes = std::int64_t{256} * 1024;

  std::int64_t age_ns = 0;        // For everything.
  std::int64_t frame_age_ns = 0;  // For frames alone, so that their roll-ups outlive them.
  std::int64_t size_bytes = 0;
};

// Deletes what is beyond the limits and gives its pages back. Call it inside a transaction, and in a new one
// for as long as it gives true: much is done in portions. Batches from `spared_batch` on are left alone.
bool apply_retention(Database& database, const Retention& retention, std::int64_t now_ns,
                     std::int64_t spared_batch);

}  // namespace gpuwhy
