hivekad_library(node
  api/address.cpp
  api/calls.cpp
  api/inspector.cpp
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
  links/native_server.cpp
  links/network.cpp
  links/stock_exchange.cpp
  links/stock_server.cpp
  listening.cpp
  reachability.cpp
  rpc/endpoint_calls.cpp
  rpc/endpoint_handlers.cpp
  rpc/endpoint_impl.cpp
  rpc/frame_memory.cpp
  rpc/outgoing.cpp
  rpc/pending_call.cpp
  rpc/stream.cpp
  rpc/stream_frames.cpp
  rpc/stream_impl.cpp
  rpc/workers.cpp
  runtime.cpp
  saved_peers.cpp
  scan.cpp
  setup.cpp)
target_compile_definitions(hivekad_node PRIVATE HIVEKAD_VERSION="${PROJECT_VERSION}")
target_link_libraries(hivekad_node
  PUBLIC hivekad::storage hivekad::tensor
  PRIVATE hivekad::net)
