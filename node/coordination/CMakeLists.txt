# What is built on the Node's public API alone.
hivekad_library(coordination
  barrier.cpp
  board.cpp
  events/events.cpp
  events/inbox.cpp
  events/listener.cpp
  events/sender.cpp
  launch.cpp
  meeting.cpp
  models/draft_file.cpp
  models/fetch.cpp
  models/holders.cpp
  models/manifest.cpp
  models/offers.cpp
  models/serve.cpp
  models/source.cpp
  registry/claim.cpp
  registry/entries.cpp
  registry/job_file.cpp
  registry/registry.cpp
  registry/roster.cpp)
target_link_libraries(hivekad_coordination PUBLIC hivekad::node)
