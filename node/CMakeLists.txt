hivekad_library(node
  api/calls.cpp
  api/lease.cpp
  api/node.cpp
  api/node_calls.cpp
  api/node_impl.cpp
  api/records.cpp
  api/watch.cpp
  data_dir.cpp
  disk_thread.cpp
  limits.cpp
  links/identity_check.cpp
  links/native_client.cpp
  links/native_server.cpp
  links/network.cpp
  links/stock_exchange.cpp
  links/stock_server.cpp
  memory_budget.cpp
  reachability.cpp
  rpc/blocking_stream.cpp
  rpc/endpoint_calls.cpp
  rpc/endpoint_handlers.cpp
  rpc/endpoint_impl.cpp
  rpc/frame_memory.cpp
  rpc/outgoing.cpp
  rpc/stream.cpp
  rpc/switchboard.cpp
  rpc/workers.cpp
  runtime.cpp
  saved_peers.cpp
  scan.cpp
  setup.cpp)
target_compile_definitions(hivekad_node PRIVATE HIVEKAD_VERSION="${PROJECT_VERSION}")
target_link_libraries(hivekad_node
  PUBLIC hivekad::storage hivekad::tensor
  PRIVATE hivekad::net)

add_subdirectory(coordination)

# The name that users link.
add_library(hivekad::hivekad ALIAS hivekad_coordination)
set_target_properties(hivekad_coordination PROPERTIES EXPORT_NAME hivekad)
