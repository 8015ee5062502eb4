# The all-reduce. It needs no node: a Group carries its messages, or the sockets of hivemind's daemon.
hivekad_library(averaging PUBLIC_HEADERS_ONLY
  hivemind_round.cpp
  item_socket.cpp
  messages.cpp
  partition.cpp
  reducer.cpp
  round.cpp
  sender.cpp
  workspace.cpp)
# The codecs and protobuf's helpers are private to tensor and core, which know nothing of a node.
target_include_directories(hivekad_averaging PRIVATE ../../core/src ../../tensor/src)
target_link_libraries(hivekad_averaging PUBLIC hivekad::tensor)
hivekad_use_headers(averaging hivekad_deps::protozero)
