// What `nsys export --type sqlite` writes. Tables and columns come and go between versions, so each is
// probed.
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <set>
#include <unordered_map>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "trace/import/formats.hpp"

namespace gpuwhy::trace {
namespace {

constexpr std::string_view kCupti = "CUPTI_ACTIVITY_KIND_";

struct SqlRow {
  sqlite3_stmt* statement;

  bool has(int column) const { return sqlite3_column_type(statement, column) != SQLITE_NULL; }
  std::int64_t operator[](int column) const { return sqlite3_column_int64(statement, column); }
  std::uint32_t small(int column) const { return static_cast<std::uint32_t>((*this)[column]); }
  std::string_view text(int column) const {
    const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
    return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement, column))};
  }
};

class SqlFile {
 public:
  // Unless it is `growing`, its size is taken now.
  explicit SqlFile(const std::string& path, bool growing = false) {
    // Nothing is locked or created beside the file. Each byte is escaped, so any name will do.
    std::string uri = "file:";
    for (const char c : std::filesystem::absolute(path).string())
      uri += strf("%{:02x}", static_cast<unsigned char>(c));
    sqlite3_open_v2((uri + (growing ? "?nolock=1" : "?immutable=1")).c_str(), &db_,
                    SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
    // Without this, SQLite refuses the whole of a file that is cut short.
    sqlite3_db_config(db_, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  }
  void list_tables() {
    query("its list of tables", "SELECT name FROM sqlite_master WHERE type = 'table'",
          [&](const SqlRow& row) { tables_.emplace(row.text(0)); });
  }
  SqlFile(const SqlFile&) = delete;
  SqlFile& operator=(const SqlFile&) = delete;
  ~SqlFile() { sqlite3_close(db_); }

  const std::set<std::string>& tables() const { return tables_; }
  const std::string& failure() const { return failure_; }  // The first.

  // A table that is missing has no rows, and a column that is missing is NULL.
  void each(const std::string& table, std::string_view columns,
            const std::function<void(const SqlRow&)>& read) {
    if (!tables_.contains(table)) return;
    std::set<std::string, std::less<>> present;
    query(table, strf("PRAGMA table_info({})", table),
          [&](const SqlRow& row) { present.emplace(row.text(1)); });
    std::vector<std::string> wanted;
    for (const std::string_view column : split(columns, ' '))
      wanted.push_back(present.contains(column) ? strf("\"{}\"", column) : "NULL");
    query(table, strf("SELECT {} FROM {}", join(wanted, ","), table), read);
  }

 private:
  void query(const std::string& what, const std::string& sql,
             const std::function<void(const SqlRow&)>& read) {
    sqlite3_stmt* statement = nullptr;
    int status = sqlite3_prepare_v2(db_, sql.c_str(), -1, &statement, nullptr);
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
    if (status == SQLITE_OK) {
      while ((status = sqlite3_step(statement)) == SQLITE_ROW) read({statement});
    }
    if (status != SQLITE_DONE && failure_.empty())
      failure_ = strf("cannot read {}: {}", what, sqlite3_errmsg(db_));
  }

  sqlite3* db_ = nullptr;
  std::set<std::string> tables_;
  std::string failure_;
};

std::int64_t pid_in(std::int64_t global_id) { return global_id >> 24U & 0xFFFFFF; }

std::pair<std::string, Direction> copy_kind(std::int64_t kind) {
  switch (kind) {
    case 1:
    case 3: return {"HtoD", Direction::to_device};
    case 2:
    case 4: return {"DtoH", Direction::to_host};
    case 5:
    case 6:
    case 7:
    case 8: return {"DtoD", Direction::on_device};
    case 9: return {"HtoH", Direction::on_host};
    case 10: return {"PtoP", Direction::peer};
    case 11: return {"Unified HtoD", Direction::to_device};
    case 12: return {"Unified DtoH", Direction::to_host};
    case 13: return {"Unified DtoD", Direction::peer};
    default: return {"of unknown kind", Direction::unknown};
  }
}

std::string_view memory_kind(const SqlRow& row, int column) {
  constexpr std::string_view kKinds[] = {"Pageable", "Pinned", "Device", "Array",
                                         "Managed",  "Device", "Managed"};
  return row.has(column) && row.small(column) < std::size(kKinds) ? kKinds[row.small(column)] : "Unknown";
}

// Work names its card by the process's own ordinal. Under Slurm or Ray each process calls another card 0, and
// the cards then get the numbers that they have on the machine.
class NsysCards {
 public:
  explicit NsysCards(SqlFile& file) {
    std::set<std::int64_t> numbers;
    file.each("TARGET_INFO_GPU", "id cuDevice name smCount", [&](const SqlRow& row) {
      const std::int64_t number = row[row.has(1) ? 1 : 0];
      numbers.insert(number);
      cards_[row[row.has(0) ? 0 : 1]] = {
          .ordinal = number, .name = std::string(row.text(2)), .sm_count = static_cast<int>(row[3])};
    });
    if (numbers.size() < cards_.size()) {
      for (auto& [id, card] : cards_) card.ordinal = id;
    }
    std::map<std::int64_t, std::int64_t> id_of_ordinal;
    std::map<std::int64_t, std::int64_t> ordinal_of_id;
    file.each("TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId", [&](const SqlRow& row) {
      if (!row.has(0) || !row.has(1) || !row.has(2)) return;
      ids_[{row[0], row[1]}] = row[2];
      cards_.try_emplace(row[2], Device{.ordinal = row[2]});
      if (id_of_ordinal.try_emplace(row[1], row[2]).first->second != row[2] ||
          ordinal_of_id.try_emplace(row[2], row[1]).first->second != row[1])
        renumber_ = true;
    });
  }

  Device card_of(std::int64_t pid, std::int64_t ordinal) const {
    if (const auto id = ids_.find({pid, ordinal}); id != ids_.end()) {
      Device card = cards_.at(id->second);
      if (!renumber_) card.ordinal = ordinal;
      return card;
    }
    for (const auto& [id, card] : cards_) {
      if (card.ordinal == ordinal) return card;
    }
    return {.ordinal = ordinal};
  }

 private:
  std::map<std::int64_t, Device> cards_;                               // By nsys's id.
  std::map<std::pair<std::int64_t, std::int64_t>, std::int64_t> ids_;  // By pid and ordinal.
  bool renumber_ = false;
};

class NsysReader {
 public:
  NsysReader(SqlFile& file, Builder& builder) : file_(file), builder_(builder) {}

  void read() {
    file_.each("TARGET_INFO_SESSION_START_TIME", "utcEpochNs",
               [&](const SqlRow& row) { builder_.set_clock_offset(row[0]); });
    file_.each("StringIds", "id value",
               [&](const SqlRow& row) { strings_[row[0]] = builder_.name(row.text(1)); });
    read_kernels();
    read_memory_ops();
    read_calls();
    read_ranges();
    read_names();
  }

 private:
  NameId string(const SqlRow& row, int column) {
    const auto found = strings_.find(row[column]);
    return found == strings_.end() || !row.has(column) ? builder_.name("(unnamed)") : found->second;
  }

  TrackId thread(std::int64_t global_tid) {
    const auto [entry, added] = threads_.try_emplace(global_tid);
    if (added) entry->second = builder_.thread(builder_.process(pid_in(global_tid)), global_tid & 0xFFFFFF);
    return entry->second;
  }

  DeviceId device_of(std::int64_t pid, std::int64_t ordinal) {
    const auto [entry, added] = devices_.try_emplace({pid, ordinal});
    if (!added) return entry->second;
    const Device card = cards_.card_of(pid, ordinal);
    entry->second = builder_.device(card.ordinal);
    builder_.describe_device(entry->second, card.name, card.sm_count);
    return entry->second;
  }

  // The table's own columns are numbered from 6.
  void each_on_gpu(std::string_view table, Kind kind, std::string_view columns,
                   const std::function<NameId(const SqlRow&, Detail&)>& describe) {
    const std::string all = strf("start end deviceId streamId correlationId globalPid {}", columns);
    file_.each(strf("{}{}", kCupti, table), all, [&](const SqlRow& row) {
      if (!row.has(0) || !row.has(1)) return;
      Detail detail;
      const NameId name = describe(row, detail);
      const DeviceId device = device_of(pid_in(row[5]), row[2]);
      const ProcessId process = row.has(5) ? builder_.process(pid_in(row[5])) : kNone;
      builder_.add({row[0], row[1], name, builder_.stream(device, row[3], process), kind, 0, row.small(4),
                    builder_.detail(detail)});
    });
  }

  void read_kernels() {
    each_on_gpu("KERNEL", Kind::kernel,
                "demangledName shortName gridX gridY gridZ blockX blockY blockZ registersPerThread "
                "staticSharedMemory dynamicSharedMemory graphNodeId",
                [&](const SqlRow& row, Detail& detail) {
                  detail.grid = {row.small(8), row.small(9), row.small(10)};
                  detail.block = {row.small(11), row.small(12), row.small(13)};
                  detail.registers = row.small(14);
                  detail.shared_bytes = row.small(15) + row.small(16);
                  detail.in_graph = row[17] != 0 ? 1 : 0;
                  return string(row, strings_.contains(row[6]) && row.has(6) ? 6 : 7);
                });
    const std::size_t before = builder_.event_count();
    each_on_gpu("GRAPH_TRACE", Kind::kernel, "graphId", [&](const SqlRow& row, Detail& detail) {
      detail.in_graph = 1;
      return builder_.name(strf("CUDA graph {}", row[6]));
    });
    if (builder_.event_count() > before) {
      builder_.warn(
          "CUDA graphs were traced whole, and each launch counts as one kernel; record with "
          "--cuda-graph-trace=node to see inside them");
    }
  }

  void read_memory_ops() {
    each_on_gpu("MEMCPY", Kind::copy, "bytes copyKind srcKind dstKind",
                [&](const SqlRow& row, Detail& detail) {
                  const auto [kind, direction] = copy_kind(row[7]);
                  const std::string_view from = memory_kind(row, 8);
                  const std::string_view to = memory_kind(row, 9);
                  detail.bytes = static_cast<std::uint64_t>(std::max<std::int64_t>(row[6], 0));
                  detail.direction = direction;
                  if (from == "Pinned" || to == "Pinned") detail.host_memory = HostMemory::pinned;
                  if ((from == "Pageable" || to == "Pageable") && row[7] < 11)
                    detail.host_memory = HostMemory::pageable;
                  return builder_.name(strf("Memcpy {} ({} -> {})", kind, from, to));
                });
    each_on_gpu("MEMSET", Kind::memset, "bytes memKind", [&](const SqlRow& row, Detail& detail) {
      detail.bytes = static_cast<std::uint64_t>(std::max<std::int64_t>(row[6], 0));
      return builder_.name(strf("Memset ({})", memory_kind(row, 7)));
    });
  }

  // "cudaMalloc_v3020" becomes "cudaMalloc".
  NameId without_version(NameId name) {
    const auto [entry, added] = call_names_.try_emplace(name, name);
    if (!added) return entry->second;
    const std::string text(builder_.text(name));
    const std::size_t at = text.rfind("_v");
    if (at != text.npos && text.size() - at > 5 && parse_unsigned(text.substr(at + 2)))
      entry->second = builder_.name(text.substr(0, at));
    return entry->second;
  }

  void read_calls() {
    const std::pair<std::string, Kind> tables[] = {{strf("{}RUNTIME", kCupti), Kind::call},
                                                   {"OSRT_API", Kind::os_call},
                                                   {"PROFILER_OVERHEAD", Kind::overhead},
                                                   {strf("{}OVERHEAD", kCupti), Kind::overhead}};
    for (const auto& table : tables) {
      const Kind kind = table.second;
      file_.each(table.first, "start end globalTid nameId correlationId eventClass", [&](const SqlRow& row) {
        // Other classes repeat a call, with its backtrace.
        if (!row.has(0) || !row.has(1) || (kind == Kind::call && row[5] > 1)) return;
        builder_.add({row[0], row[1], without_version(string(row, 3)), thread(row[2]), kind, 0,
                      kind == Kind::call ? row.small(4) : 0});
      });
    }
  }

  void read_ranges() {
    std::vector<std::size_t> unended;
    file_.each("NVTX_EVENTS", "start end globalTid eventType text textId", [&](const SqlRow& row) {
      const std::int64_t type = row[3];
      const bool is_range = type == 59 || type == 60 || type == 70 || type == 71;
      if (!row.has(0) || (!is_range && type != 34 && type != 39)) return;
      const NameId name = row.has(4) ? builder_.name(row.text(4)) : string(row, 5);
      if (type == 39) {
        given_names_[row[2]] = builder_.text(name);
        return;
      }
      if (is_range && !row.has(1)) unended.push_back(builder_.event_count());
      builder_.add(
          {row[0], row[row.has(1) ? 1 : 0], name, thread(row[2]), is_range ? Kind::range : Kind::mark});
    });
    std::int64_t last_ns = 0;
    for (std::size_t i = first_event_; i < builder_.event_count(); ++i)
      last_ns = std::max(last_ns, builder_.event(i).end_ns);
    for (const std::size_t index : unended) builder_.event(index).end_ns = last_ns;
  }

  void read_names() {
    file_.each("ThreadNames", "globalTid nameId", [&](const SqlRow& row) {
      if (threads_.contains(row[0])) given_names_.try_emplace(row[0], builder_.text(string(row, 1)));
    });
    std::set<std::uint64_t> ranks;
    for (const auto& [global_tid, name] : given_names_) {
      builder_.name_track(thread(global_tid), name);
      if (name.starts_with("MPI Rank ")) ranks.insert(parse_unsigned(name.substr(9)).value_or(0));
    }
    if (ranks.size() == 1 && *ranks.begin() < INT32_MAX / 2)
      builder_.set_rank(static_cast<int>(*ranks.begin()));
    std::set<std::int64_t> pids;
    for (const auto& entry : threads_) pids.insert(pid_in(entry.first));
    file_.each("PROCESSES", "pid name", [&](const SqlRow& row) {
      if (pids.contains(row[0])) builder_.name_process(builder_.process(row[0]), row.text(1));
    });
  }

  SqlFile& file_;
  Builder& builder_;
  std::size_t first_event_ = builder_.event_count();
  std::unordered_map<std::int64_t, NameId> strings_;
  std::unordered_map<NameId, NameId> call_names_;
  std::unordered_map<std::int64_t, TrackId> threads_;
  NsysCards cards_{file_};
  std::map<std::pair<std::int64_t, std::int64_t>, DeviceId> devices_;  // By pid and ordinal.
  std::map<std::int64_t, std::string> given_names_;
};

// Pages times their size, from the header.
std::uint64_t promised_bytes(std::string_view head) {
  if (head.size() < 32) return UINT64_MAX;
  const auto number = [&](std::size_t at, std::size_t count) {
    std::uint64_t value = 0;
    for (const char byte : head.substr(at, count)) value = value << 8U | static_cast<unsigned char>(byte);
    return value;
  };
  return number(28, 4) * (number(16, 2) == 1 ? 65536 : number(16, 2));
}

Status read_database(SqlFile& file, std::uint64_t size, std::string_view head, Builder& builder) {
  const bool truncated = size < promised_bytes(head);
  file.list_tables();
  const bool from_nsys = std::ranges::any_of(file.tables(), [](const std::string& table) {
    return table.starts_with(kCupti) || table == "StringIds" || table == "NVTX_EVENTS";
  });
  if (!from_nsys && truncated) return Error{strf("at byte {}: it is cut short before its first event", size)};
  if (!from_nsys && file.failure().empty()) {
    return Error{
        "this SQLite file is no export of nsys, for it has none of its tables; a recording of readings "
        "goes to 'gpuwhy explain'"};
  }
  NsysReader(file, builder).read();
  if (truncated) {
    builder.warn(strf("it is truncated at byte {}, and is read as far as it goes", size));
  } else if (!file.failure().empty()) {
    return Error{file.failure() + "; export it again"};
  }
  return Ok{};
}

Result<std::uint64_t> copy_bytes(logs::ByteSource& bytes, int fd) {
  std::vector<char> buffer(std::size_t{1} << 18U);
  for (std::uint64_t offset = 0;;) {
    const auto count = bytes.read(buffer);
    if (!count) return Error{strf("at byte {} of the unpacked data: {}", offset, count.error().message)};
    if (*count == 0) return offset;
    if (!write_all(fd, {buffer.data(), *count}))
      return Error{strf("cannot unpack it: {}; set TMPDIR to a folder with room", error_text(errno))};
    offset += *count;
  }
}

}  // namespace

bool is_sqlite(std::string_view head) { return head.starts_with("SQLite format 3"); }

bool is_nsys_sqlite(std::string_view head) {
  // Our own recordings set an application id, and nsys sets none.
  if (!is_sqlite(head) || head.size() <= 100 || head.substr(68, 4) != std::string_view("\0\0\0\0", 4))
    return false;
  // A list of tables that has outgrown the first page can lie anywhere in the file.
  constexpr char kInteriorPage = 5;
  return head[100] == kInteriorPage || head.find(kCupti) != head.npos || head.find("StringIds") != head.npos;
}

Status read_nsys_sqlite(TraceInput& input, Builder& builder) {
  std::error_code ignored;
  if (!input.packed && input.path != "-" && std::filesystem::is_regular_file(input.path, ignored)) {
    SqlFile file(input.path);
    return read_database(file, std::filesystem::file_size(input.path, ignored), input.head, builder);
  }
  std::string path = environment("TMPDIR", "/tmp") + "/gpuwhy-trace-XXXXXX";
  const Descriptor copy(mkstemp(path.data()));
  if (!copy) return Error{strf("cannot unpack it into {}: {}; set TMPDIR", path, error_text(errno))};
  // SQLite opens it while it is empty, so that it needs no name, and is left behind by no signal.
  SqlFile file(path, true);
  unlink(path.c_str());
  const auto size = copy_bytes(input.bytes, copy.get());
  if (!size) return size.error();
  constexpr off_t kJournalModeAt = 18;  // In WAL mode SQLite would want further files.
  if (pwrite(copy.get(), "\1\1", 2, kJournalModeAt) != 2)
    return Error{"cannot unpack it: " + error_text(errno)};
  return read_database(file, *size, input.head, builder);
}

}  // namespace gpuwhy::trace
