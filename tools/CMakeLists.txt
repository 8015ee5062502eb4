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
  common/owners.cpp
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

add_library(dhtnode_code OBJECT
  dhtnode/admin/admin.cpp
  dhtnode/admin/documents.cpp
  dhtnode/admin/guard.cpp
  dhtnode/admin/history.cpp
  dhtnode/admin/http_server.cpp
  dhtnode/admin/lookups.cpp
  dhtnode/admin/peer_documents.cpp
  dhtnode/admin/prometheus.cpp
  dhtnode/program.cpp
  dhtnode/reports.cpp)
include(dhtnode/admin/page/Embed.cmake)

add_library(dhttool_code OBJECT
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
  dhttool/model_text.cpp
  dhttool/program.cpp
  dhttool/progress.cpp
  dhttool/records/backup_file.cpp
  dhttool/records/batch_writer.cpp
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

function(hivekad_program name)
  add_executable(${name} main/${name}.cpp)
  hivekad_configure(${name} PUBLIC_HEADERS_ONLY)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

foreach(program IN ITEMS dhtnode dhttool)
  hivekad_configure(${program}_code PUBLIC_HEADERS_ONLY)
  target_link_libraries(${program}_code PUBLIC hivekad_tools PRIVATE Boost::headers)
  hivekad_program(${program} ${program}_code)
endforeach()
target_link_libraries(dhttool_code PRIVATE hivekad::hivekad OpenSSL::Crypto)

hivekad_program(wheel_dhtnode)
hivekad_program(wheel_dhttool dhtnode_code dhttool_code)
foreach(program IN ITEMS dhtnode dhttool)
  set_target_properties(wheel_${program} PROPERTIES EXCLUDE_FROM_ALL ON
    OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/wheel)
endforeach()
