// The names of a Slurm job's Allocation::labels.
#pragma once

#include <string_view>

namespace gpuwhy {

// "123_4" for an array's task, "123+1" for a job's part.
constexpr std::string_view kSlurmAliasLabel = "alias";
// Unix time. It tells jobs of one number apart.
constexpr std::string_view kSlurmSubmittedLabel = "submitted";

}  // namespace gpuwhy
