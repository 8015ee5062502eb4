find_package(spdlog REQUIRED)

# spdlog is slow to compile, so it is included by one file here. The daemon's settings are here
# because dhttool reads its config file too.
add_library(hivekad_tools STATIC
  common/admin_address.cpp
  common/command_line.cpp
  common/config_file.cpp
  common/console.cpp
  common/files.cpp
  common/generate/bash.cpp
  common/generate/fish.cpp
  common/generate/generate.cpp
  common/generate/man.cpp
  common/generate/zsh.cpp
  common/help.cpp
  common/log_limit.cpp
  common/logging.cpp
  common/node_flags.cpp
  common/options.cpp
  common/record_pages.cpp
  common/signals.cpp
  common/units.cpp
  dhtnode/limit_flags.cpp
  dhtnode/ports.cpp
  dhtnode/relay_flags.cpp
  dhtnode/settings.cpp)
hivekad_configure(hivekad_tools PUBLIC_HEADERS_ONLY)
target_include_directories(hivekad_tools PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(hivekad_tools PUBLIC hivekad::node PRIVATE spdlog::spdlog)

add_executable(dhtnode
  dhtnode/admin/admin.cpp
  dhtnode/admin/documents.cpp
  dhtnode/admin/guard.cpp
  dhtnode/admin/history.cpp
  dhtnode/admin/http_server.cpp
  dhtnode/admin/lookups.cpp
  dhtnode/admin/peer_documents.cpp
  dhtnode/admin/prometheus.cpp
  dhtnode/main.cpp
  dhtnode/reports.cpp
  dhttool/owners.cpp)
include(dhtnode/admin/page/Embed.cmake)

add_executable(dhttool
  dhttool/admin_client.cpp
  dhttool/arguments.cpp
  dhttool/barrier.cpp
  dhttool/call.cpp
  dhttool/daemon_config.cpp
  dhttool/events.cpp
  dhttool/fetch.cpp
  dhttool/get.cpp
  dhttool/hashes.cpp
  dhttool/heap.cpp
  dhttool/inspect/advice.cpp
  dhttool/inspect/census.cpp
  dhttool/inspect/checkup.cpp
  dhttool/inspect/doctor.cpp
  dhttool/inspect/nodes.cpp
  dhttool/inspect/trace.cpp
  dhttool/keys.cpp
  dhttool/main.cpp
  dhttool/model_text.cpp
  dhttool/owners.cpp
  dhttool/progress.cpp
  dhttool/records/backup_file.cpp
  dhttool/records/export.cpp
  dhttool/records/import.cpp
  dhttool/records/merged_records.cpp
  dhttool/records/node_records.cpp
  dhttool/records/salvage.cpp
  dhttool/records/source.cpp
  dhttool/report.cpp
  dhttool/run/attempts.cpp
  dhttool/run/copy.cpp
  dhttool/run/job_signals.cpp
  dhttool/run/job_swarm.cpp
  dhttool/run/subreaper.cpp
  dhttool/run/lines.cpp
  dhttool/run/output.cpp
  dhttool/run/placement.cpp
  dhttool/run/processes.cpp
  dhttool/run/launchers.cpp
  dhttool/run/roll.cpp
  dhttool/run/run.cpp
  dhttool/run/supervisor.cpp
  dhttool/run/writer.cpp
  dhttool/secrets.cpp
  dhttool/serve.cpp
  dhttool/store.cpp
  dhttool/swarm.cpp
  dhttool/watch.cpp)

foreach(program IN ITEMS dhtnode dhttool)
  hivekad_configure(${program} PUBLIC_HEADERS_ONLY)
  target_link_libraries(${program} PRIVATE hivekad_tools Boost::headers)
endforeach()
target_link_libraries(dhttool PRIVATE hivekad::hivekad OpenSSL::Crypto)
