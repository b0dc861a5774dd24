if(WIN32)
  gpuwhy_library(cli
    SOURCES absent.cpp backends.cpp command.cpp doctor_command.cpp explain_command.cpp input_options.cpp inputs.cpp live.cpp
            metrics_command.cpp parse_arguments.cpp program.cpp reporting.cpp smi_command.cpp snapshot_command.cpp
            ../job/facts.cpp
    USES doctor logs nvml pdh reports sampler smi)
  target_compile_definitions(gpuwhy_cli PRIVATE GPUWHY_VERSION="${PROJECT_VERSION}")
  set_source_files_properties(parse_arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_source_files_properties(gpuwhy.rc PROPERTIES OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/gpuwhy.manifest)
  add_executable(gpuwhy main_windows.cpp gpuwhy.rc)
  target_link_libraries(gpuwhy PRIVATE gpuwhy_cli)
  set_target_properties(gpuwhy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  return()
endif()

find_package(CLI11 REQUIRED)

gpuwhy_library(cli_shell
  SOURCES completions.cpp completions_bash.cpp completions_fish.cpp completions_zsh.cpp
  USES base)
file(GLOB scenarios CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sim/scenarios/*.toml)
list(TRANSFORM scenarios REPLACE "^.*/|\\.toml$" "")
list(JOIN scenarios " " scenarios)
target_compile_definitions(gpuwhy_cli_shell PRIVATE GPUWHY_SCENARIOS="${scenarios}")

gpuwhy_library(cli
  SOURCES backends.cpp command.cpp live.cpp metrics_command.cpp parse_arguments.cpp program.cpp snapshot_command.cpp
          free_command.cpp kill_command.cpp ps_command.cpp
          gpustat_command.cpp
          input_options.cpp top_command.cpp
          smi_command.cpp
          zabbix_command.cpp
  USES agent_places cli_shell compat control gpustat nvml render sampler smi tui
  LINKS CLI11::CLI11)
target_compile_definitions(gpuwhy_cli PRIVATE GPUWHY_VERSION="${PROJECT_VERSION}")
if(TARGET gpuwhy_drm)
  target_link_libraries(gpuwhy_cli PRIVATE gpuwhy_drm)
endif()
# CLI11 takes longer to compile than all the rest.
set_source_files_properties(parse_arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(gpuwhy main.cpp)
target_link_libraries(gpuwhy PRIVATE gpuwhy_cli)
gpuwhy_static_runtime(gpuwhy)
file(CREATE_LINK gpuwhy ${PROJECT_BINARY_DIR}/dcgm-exporter SYMBOLIC)

gpuwhy_library(cli_trace
  SOURCES export_output.cpp trace_export_command.cpp trace_input.cpp trace_summary_command.cpp
  USES cli trace_demo trace_import trace_report)

gpuwhy_library(cli_trace_view SOURCES trace_view_command.cpp USES cli_trace viewer)

gpuwhy_library(cli_full
  SOURCES explain_command.cpp
          history_command.cpp record_command.cpp
          diff_command.cpp
          inputs.cpp
          ps_full_command.cpp
          reporting.cpp
          run_command.cpp
          ssh_command.cpp ssh_options.cpp
          top_full_command.cpp
          zabbix_full_command.cpp
  USES agent_client cli cli_trace config history job logs remote reports ssh store tui_feeds)

gpuwhy_library(cli_power SOURCES power_command.cpp power_session.cpp power_tune_command.cpp smi_power_command.cpp
  USES cli power remote)
gpuwhy_library(cli_usage SOURCES usage_command.cpp USES agent_client books cli usage)
gpuwhy_library(cli_fleet SOURCES fleet_commands.cpp USES cli_agent cli_full cli_usage fleet)
gpuwhy_library(cli_agent SOURCES agent_command.cpp dcgm_exporter_command.cpp serve_command.cpp USES agent_parts cli serve)
target_compile_definitions(gpuwhy_cli_agent PRIVATE GPUWHY_VERSION="${PROJECT_VERSION}")

gpuwhy_library(cli_doctor SOURCES bench_command.cpp doctor_command.cpp USES bench cli doctor)

gpuwhy_library(cli_alerts SOURCES alerts_command.cpp USES alerts alerts_text cli_full)

gpuwhy_library(cli_trace_record SOURCES dcgm_command.cpp trace_record_command.cpp USES cli recorder)

gpuwhy_library(cli_manual SOURCES manual_commands.cpp manual_pages.cpp USES cli)
target_compile_definitions(gpuwhy_cli_manual PRIVATE GPUWHY_VERSION="${PROJECT_VERSION}")

add_executable(gpuwhy-full full_main.cpp)
target_link_libraries(gpuwhy-full PRIVATE gpuwhy_cli_manual)
target_link_libraries(gpuwhy-full PRIVATE gpuwhy_cli_alerts)
target_link_libraries(gpuwhy-full PRIVATE gpuwhy_cli_doctor)
target_link_libraries(gpuwhy-full PRIVATE gpuwhy_cli_power)
target_link_libraries(gpuwhy-full PRIVATE gpuwhy_cli_full)
target_link_libraries(gpuwhy-full PRIVATE gpuwhy_cli_trace_view)
target_link_libraries(gpuwhy-full PRIVATE gpuwhy_cli_agent)
target_link_libraries(gpuwhy-full PRIVATE gpuwhy_cli_trace_record)
target_link_libraries(gpuwhy-full PRIVATE gpuwhy_cli_usage)
target_link_libraries(gpuwhy-full PRIVATE gpuwhy_cli_fleet)
