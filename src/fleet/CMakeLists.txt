find_package(nlohmann_json REQUIRED)

gpuwhy_library(store_answer SOURCES store_answer.cpp USES base LINKS nlohmann_json::nlohmann_json)

gpuwhy_library(fleet
  SOURCES capacity.cpp card_queries.cpp events.cpp history.cpp jobs.cpp nodes.cpp overview.cpp overview_html.cpp
          overview_json.cpp overview_text.cpp past.cpp promql.cpp routes.cpp store.cpp
          summaries.cpp survey.cpp throughput.cpp troubles.cpp usage.cpp usage_cells.cpp usage_queries.cpp
          usage_rows.cpp
  USES dcgm_exporter health serve sinks store_answer usage
  LINKS nlohmann_json::nlohmann_json Threads::Threads)
