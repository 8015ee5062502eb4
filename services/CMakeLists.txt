# What is built on the node's public API alone.
add_subdirectory(service)
add_subdirectory(averaging)
add_subdirectory(coordination)
add_subdirectory(models)
add_subdirectory(hivemind)

# The name that users link.
add_library(hivekad_all INTERFACE)
add_library(hivekad::hivekad ALIAS hivekad_all)
set_target_properties(hivekad_all PROPERTIES EXPORT_NAME hivekad)
target_include_directories(hivekad_all INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(hivekad_all INTERFACE hivekad::coordination hivekad::models hivekad::hivemind)
