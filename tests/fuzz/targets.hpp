// Every parser of ours behind one signature. Each target also uses what it has parsed, as a command would.
#pragma once

#include <string_view>

namespace gpuwhy::fuzz {

struct Target {
  std::string_view name;              // Also that of its folder in cases/.
  bool (*accepts)(std::string_view);  // False when the parser refused the bytes.
};

bool logs(std::string_view bytes);
bool traces(std::string_view bytes);
bool recordings(std::string_view bytes);
bool ledgers(std::string_view bytes);
bool chunks(std::string_view bytes);
bool settings(std::string_view bytes);
bool small_files(std::string_view bytes);
bool cgroups(std::string_view bytes);
bool fdinfo(std::string_view bytes);
bool progress(std::string_view bytes);
bool kernel_files(std::string_view bytes);
bool lines(std::string_view bytes);
bool messages(std::string_view bytes);
bool answers(std::string_view bytes);
bool words(std::string_view bytes);

inline constexpr Target kTargets[] = {{"logs", logs},
                                      {"traces", traces},
                                      {"recordings", recordings},
                                      {"ledgers", ledgers},
                                      {"chunks", chunks},
                                      {"config", settings},
                                      {"small_files", small_files},
                                      {"cgroups", cgroups},
                                      {"fdinfo", fdinfo},
                                      {"progress", progress},
                                      {"kernel_files", kernel_files},
                                      {"lines", lines},
                                      {"messages", messages},
                                      {"answers", answers},
                                      {"words", words}};

}  // namespace gpuwhy::fuzz
