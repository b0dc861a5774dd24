#include "recorder/tool_bundle.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "base/format.hpp"
#include "base/shell_words.hpp"
#include "recorder/plan.hpp"
#include "ssh/ssh_call.hpp"

namespace gpuwhy::recorder {
namespace {

using BundledFiles = std::map<std::string, std::string>;  // From the name there to the path here.

// The C library has to be the host's own, as its loader is.
int add_library(dl_phdr_info* object, std::size_t /*size*/, void* files) {
  constexpr std::string_view kOfTheHost[] = {"ld-",    "ld64.",       "libc.",      "libm.",  "libdl.",
                                             "librt.", "libpthread.", "libresolv.", "libnss_"};
  const std::string path = object->dlpi_name;
  const std::string name = path.substr(path.rfind('/') + 1);
  if (name != path && std::ranges::none_of(kOfTheHost, [&](auto start) { return name.starts_with(start); }))
    static_cast<BundledFiles*>(files)->emplace("lib/" + name, path);
  return 0;
}

}  // namespace

Result<ToolBundle> pack_tools(bool with_simulator) {
  BundledFiles files{{"gpuwhy-full", "/proc/self/exe"}};
  dl_iterate_phdr(add_library, &files);
  std::vector<std::string_view> companions{kTracerFile};
  if (with_simulator) {
    companions.insert(companions.end(),
                      {kSimulatedJobFile, kSimulatedCuptiFile, "sim/libcuda.so.1", "sim/libnvidia-ml.so.1"});
  }
  for (const std::string_view name : companions) {
    const auto path = find_companion(name);
    if (!path) return Error{strf("{} is not beside this program; run 'make build'", name)};
    files.emplace(name, *path);
  }

  ToolBundle bundle{.bytes = Descriptor(memfd_create("gpuwhy-tools", MFD_CLOEXEC)),
                    .unpack = "mkdir lib sim"};
  std::string digests;
  for (const auto& [name, path] : files) {
    const auto content = read_file(path, std::size_t{1} << 30U);
    if (!content || !write_all(bundle.bytes.get(), *content))
      return Error{strf("cannot pack {}: {}", path, error_text(errno))};
    bundle.unpack +=
        strf(" && tail -c +{} bundle | head -c {} >{}", bundle.size + 1, content->size(), shell_quote(name));
    bundle.size += content->size();
    digests += strf("{} {} ", name, std::hash<std::string>()(*content));
  }
  bundle.unpack += " && rm bundle && chmod -R u+x .";
  bundle.id = strf("{:016x}", std::hash<std::string>()(digests));
  lseek(bundle.bytes.get(), 0, SEEK_SET);
  return bundle;
}

}  // namespace gpuwhy::recorder
