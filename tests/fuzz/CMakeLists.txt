find_library(ZSTD_LIBRARY zstd REQUIRED)
gpuwhy_library(fuzz_targets
  SOURCES file_targets.cpp message_targets.cpp system_targets.cpp
  USES alerts books compat dcgm dcgm_exporter drm gpustat http_parts kube logs owners pdh_tally power progress
       reports sinks slurm smi ssh store store_answer trace_import trace_report usage
  LINKS ${ZSTD_LIBRARY})
target_include_directories(gpuwhy_fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/tests)

if(GPUWHY_FUZZ)
  add_executable(fuzzer fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE gpuwhy_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzzer OBJECT fuzzer.cpp) # So that it keeps compiling, and is linted.
  target_link_libraries(fuzzer PRIVATE gpuwhy_fuzz_targets)
  gpuwhy_test(fuzz SOURCES cases_test.cpp USES fuzz_targets)
endif()
