#include "trace/import/load.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "trace/import/formats.hpp"

namespace gpuwhy::trace {
namespace {

namespace fs = std::filesystem;

constexpr Importer kImporters[] = {
    {"gpuwhy", is_recorded, read_recorded},
    {"nsys", is_nsys_sqlite, read_nsys_sqlite},
    {"Chrome JSON", is_chrome_json, read_chrome_json},
};

// For a file that was named, and that none of those recognises: these can say what is wrong with it.
constexpr Importer kLastResorts[] = {
    {"nsys", is_sqlite, read_nsys_sqlite},
    {"Chrome JSON", is_json, read_chrome_json},
};

constexpr std::size_t kHeadBytes = std::size_t{64} << 10U;
constexpr int kMaxFolderDepth = 4;
constexpr const char* kLimitVariable = "GPUWHY_TRACE_MAX_UNPACKED";

// Gives the head again, and then the rest, up to a limit.
class HeadedBytes final : public logs::ByteSource {
 public:
  HeadedBytes(std::unique_ptr<ByteSource> source, double limit) : source_(std::move(source)), limit_(limit) {}

  Status read_head() {
    head_.resize(kHeadBytes);
    std::size_t size = 0;
    while (size < head_.size()) {
      const auto count = source_->read(std::span(head_).subspan(size));
      if (!count) return Error{strf("at byte {}: {}", size, count.error().message)};
      if (*count == 0) break;
      size += *count;
    }
    head_.resize(size);
    return Ok{};
  }
  std::string_view head() const { return head_; }
  double limit() const { return limit_; }

  Result<std::size_t> read(std::span<char> room) override {
    auto count = given_ < head_.size() ? head_.copy(room.data(), room.size(), given_) : source_->read(room);
    if (count) given_ += *count;
    if (static_cast<double>(given_) <= limit_) return count;
    return Error{strf("it unpacks to more than {}, which is the limit; {} raises it", format_bytes(limit_),
                      kLimitVariable)};
  }
  bool cut_short() const override { return source_->cut_short(); }

 private:
  std::unique_ptr<ByteSource> source_;
  double limit_;
  std::string head_;
  std::size_t given_ = 0;
};

bool is_regular(const std::string& path) {
  std::error_code ignored;
  return path != "-" && fs::is_regular_file(path, ignored);
}

Result<std::unique_ptr<HeadedBytes>> open_headed(const std::string& path) {
  const auto limit = parse_bytes(environment(kLimitVariable, "32GiB"));
  if (!limit) return Error{strf("{}: {}", kLimitVariable, limit.error().message)};
  auto source = logs::open_bytes(path);
  if (!source) return source.error();
  std::error_code ignored;
  const double own_size = is_regular(path) ? static_cast<double>(fs::file_size(path, ignored)) : 0;
  auto bytes = std::make_unique<HeadedBytes>(std::move(*source), std::max(*limit, own_size));
  if (const Status read = bytes->read_head(); !read) return read.error();
  return bytes;
}

const Importer* importer_for(std::span<const Importer> importers, std::string_view head) {
  const auto found =
      std::ranges::find_if(importers, [&](const Importer& one) { return one.recognises(head); });
  return found == importers.end() ? nullptr : &*found;
}

std::string for_shell(const std::string& path) {
  return shell_quote(path.starts_with('-') ? "./" + path : path);
}

std::string why_unreadable(const std::string& path, std::string_view head) {
  if (is_nsys_report(path) || head.starts_with("NVIDIA Tegra Profiler")) {
    return strf(
        "only nsys reads its own reports; export it, and give the new file: "
        "nsys export --type sqlite --output {} {}",
        for_shell(fs::path(path).replace_extension(".sqlite").string()), for_shell(path));
  }
  if (head.empty()) return "at byte 0: it is empty";
  if (path.ends_with(".xplane.pb"))
    return "XPlane files are not read; give the trace.json.gz that JAX writes beside it, or export one with "
           "XProf";
  if (head.starts_with("PK\3\4") || head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("BZh") ||
      (head.size() > 262 && head.substr(257, 5) == "ustar"))
    return "at byte 0: this is an archive, or packed with neither gzip nor xz; unpack it first";
  return "at byte 0: this is no trace: neither JSON from PyTorch, JAX or TensorFlow, nor SQLite from nsys, "
         "nor a file from 'gpuwhy trace record'; for a log of readings, use 'gpuwhy explain'";
}

// From "rank-3.json" or "job_rank3.sqlite".
std::optional<int> rank_in_name(const std::string& path) {
  const std::string name = to_lower(fs::path(path).filename().string());
  const std::size_t word = name.rfind("rank");
  if (word == name.npos) return {};
  const char* digits = name.c_str() + word + 4;
  if (*digits == '-' || *digits == '_') ++digits;
  std::uint16_t rank = 0;
  if (std::from_chars(digits, name.c_str() + name.size(), rank).ec != std::errc()) return {};
  return rank;
}

Status read_trace(const std::string& path, const std::string& shown, Builder& builder) {
  const auto bytes = open_headed(path);
  if (!bytes) return bytes.error();
  const std::string_view head = (*bytes)->head();
  const Importer* importer = importer_for(kImporters, head);
  if (importer == nullptr) importer = importer_for(kLastResorts, head);
  if (importer == nullptr) return Error{why_unreadable(path, head)};
  builder.begin_file(shown, std::string(importer->format));
  if (const auto rank = rank_in_name(path)) builder.set_rank(*rank);
  const bool packed = is_regular(path) && read_file(path, 4).value_or("").substr(0, 4) != head.substr(0, 4);
  TraceInput input{path, head, **bytes, packed, (*bytes)->limit()};
  return importer->read(input, builder);
}

void collect_traces(const std::string& folder, int depth, std::vector<std::string>& found) {
  auto names = list_folder(folder).value_or(std::vector<std::string>());
  std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
  std::ranges::sort(names, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  const auto has_name = [&](const auto& test) { return std::ranges::any_of(names, test); };
  const std::size_t before = found.size();
  for (const std::string& name : names) {
    // The same events twice: a packed copy beside its file, and the copy that JAX makes for Perfetto.
    if (has_name([&](const std::string& other) { return name == other + ".gz"; })) continue;
    if (name.starts_with("perfetto_trace.json") &&
        has_name([](const std::string& other) { return other.ends_with(".trace.json.gz"); }))
      continue;
    const std::string path = (fs::path(folder) / name).string();
    // A rank whose file is empty or closed to us must not vanish without a word.
    const bool named_so = name.ends_with("trace.json") || name.ends_with("trace.json.gz");
    if (looks_like_trace(path) || (named_so && is_regular(path))) found.push_back(path);
  }
  if (found.size() > before || depth == kMaxFolderDepth) return;
  for (const std::string& name : names) {
    std::error_code ignored;
    const fs::path path = fs::path(folder) / name;
    if (fs::is_directory(fs::symlink_status(path, ignored))) collect_traces(path.string(), depth + 1, found);
  }
}

}  // namespace

bool is_nsys_report(const std::string& path) {
  return path.ends_with(".nsys-rep") || path.ends_with(".qdrep");
}

bool looks_like_trace(const std::string& path) {
  if (!is_regular(path)) return false;
  const auto bytes = open_headed(path);
  return bytes && importer_for(kImporters, (*bytes)->head()) != nullptr;
}

Result<std::vector<std::string>> traces_in(const std::string& folder) {
  const auto names = list_folder(folder);
  if (!names) return Error{strf("{}: cannot list it: {}", folder, error_text(errno))};
  std::vector<std::string> found;
  collect_traces(folder, 1, found);
  if (!found.empty()) return found;
  for (const std::string& name : *names) {
    const std::string path = (fs::path(folder) / name).string();
    if (is_nsys_report(path)) return Error{strf("{}: {}", path, why_unreadable(path, {}))};
  }
  return Error{strf("{}: this folder holds no traces", folder)};
}

Result<Timeline> load(const std::vector<std::string>& paths) {
  Builder builder;
  for (const std::string& path : paths) {
    std::error_code ignored;
    const auto files = path != "-" && fs::is_directory(path, ignored) ? traces_in(path) : std::vector{path};
    if (!files) return files.error();
    for (const std::string& file : *files) {
      const std::string shown = file == "-" ? "standard input" : file;
      if (const Status read = read_trace(file, shown, builder); !read)
        return Error{strf("{}: {}", shown, read.error().message)};
    }
  }
  return builder.finish();
}

}  // namespace gpuwhy::trace
