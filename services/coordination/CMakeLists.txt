hivekad_library(coordination PUBLIC_HEADERS_ONLY
  barrier.cpp
  barrier_round.cpp
  events/dispatcher.cpp
  events/events.cpp
  events/inbox.cpp
  events/sender.cpp
  events/subscriptions.cpp
  launch.cpp
  records.cpp
  registry/claim.cpp
  registry/entries.cpp
  registry/job_file.cpp
  registry/member.cpp
  registry/registry.cpp)
target_include_directories(hivekad_coordination PRIVATE ../service/src)
target_link_libraries(hivekad_coordination PUBLIC hivekad::service)
