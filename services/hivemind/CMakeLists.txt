# The control socket of hivemind's Go daemon.
hivekad_library(hivemind PUBLIC_HEADERS_ONLY
  client_socket.cpp
  control_server.cpp
  conversation.cpp
  handlers.cpp
  messages.cpp
  relay.cpp
  requests.cpp
  session.cpp
  unix_sockets.cpp)
# Of net it uses only what knows nothing of a host: sockets, byte queues and protobuf messages.
target_include_directories(hivekad_hivemind PRIVATE ../../core/src ../../net/src)
target_link_libraries(hivekad_hivemind PUBLIC hivekad::node PRIVATE hivekad::net)
