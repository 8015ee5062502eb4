# Each NAME_fuzz.cpp is one program. Without HIVEKAD_FUZZERS they are only compiled, which keeps
# them in step with the code and in reach of clang-tidy.
set(fuzzers addresses averaging backup barrier config control dht events files handshake messages
  models values yamux)
set(addresses_uses hivekad::net)
set(averaging_uses hivekad::averaging)
set(backup_uses hivekad::dht OpenSSL::Crypto)
set(barrier_uses hivekad::dht)
set(control_uses hivekad::net)
set(dht_uses hivekad::storage)
set(files_uses hivekad::storage hivekad::tensor)
set(handshake_uses hivekad::net)
set(messages_uses hivekad::net)
set(models_uses hivekad::storage hivekad::tensor)
set(yamux_uses hivekad::net)

function(hivekad_fuzz_sources target)
  hivekad_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/tools
    ${PROJECT_SOURCE_DIR}/node/include ${PROJECT_SOURCE_DIR}/services/models/src
    ${PROJECT_SOURCE_DIR}/services/models/include ${PROJECT_SOURCE_DIR}/services/service/src
    ${PROJECT_SOURCE_DIR}/services/coordination/src ${PROJECT_SOURCE_DIR}/services/hivemind/src)
  target_link_libraries(${target} PRIVATE hivekad::core hivekad_deps::sodium ${ARGN})
endfunction()

if(NOT HIVEKAD_FUZZERS)
  list(TRANSFORM fuzzers APPEND _fuzz.cpp)
  add_library(hivekad_fuzz_objects OBJECT harness.cpp ${fuzzers})
  hivekad_fuzz_sources(hivekad_fuzz_objects hivekad::averaging hivekad::net hivekad::storage hivekad::tensor)
  set_target_properties(hivekad_fuzz_objects PROPERTIES UNITY_BUILD OFF) # Each has the entry points.
  target_compile_options(hivekad_fuzz_objects PRIVATE -O0)
  return()
endif()

add_library(hivekad_fuzz_harness OBJECT harness.cpp)
hivekad_fuzz_sources(hivekad_fuzz_harness)
add_custom_target(fuzzers)
foreach(name IN LISTS fuzzers)
  add_executable(${name}_fuzz ${name}_fuzz.cpp $<TARGET_OBJECTS:hivekad_fuzz_harness>)
  hivekad_fuzz_sources(${name}_fuzz ${${name}_uses})
  target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name}_fuzz)
endforeach()

# Not hivekad_tools, which would bring the node and spdlog into this build.
foreach(name IN ITEMS config_file console files options signals units)
  target_sources(config_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tools/common/${name}.cpp)
endforeach()
foreach(name IN ITEMS common/record_pages dhttool/records/backup_file)
  target_sources(backup_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tools/${name}.cpp)
endforeach()
# Nor hivekad::hivemind or hivekad::models, for the same reason.
target_sources(control_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/services/hivemind/src/hivemind/messages.cpp)
foreach(name IN ITEMS content/content content/disk content/manifest content/manifest_format
    offers/offer offers/release output/layout output/receipt sharing/messages)
  target_sources(models_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/services/models/src/models/${name}.cpp)
endforeach()
target_sources(averaging_fuzz PRIVATE
  ${PROJECT_SOURCE_DIR}/services/coordination/src/coordination/averaging/greetings.cpp)
target_sources(events_fuzz PRIVATE
  ${PROJECT_SOURCE_DIR}/services/coordination/src/coordination/events/batch.cpp)
target_sources(barrier_fuzz PRIVATE
  ${PROJECT_SOURCE_DIR}/services/coordination/src/coordination/barrier/messages.cpp)
