hivekad_library(coordination PUBLIC_HEADERS_ONLY
  averaging/averager.cpp
  averaging/greetings.cpp
  averaging/group_round.cpp
  averaging/staging.cpp
  barrier/arrivals.cpp
  barrier/barrier.cpp
  barrier/gatherer.cpp
  barrier/messages.cpp
  barrier/participant.cpp
  barrier/round.cpp
  barrier/round_key.cpp
  barrier/shortcut.cpp
  events/batch.cpp
  events/dispatcher.cpp
  events/events.cpp
  events/inbox.cpp
  events/payload.cpp
  events/sender.cpp
  events/subscriptions.cpp
  group/coordinator.cpp
  group/directory.cpp
  group/follower.cpp
  group/group.cpp
  group/history.cpp
  group/member.cpp
  group/member_following.cpp
  group/member_serving.cpp
  group/messages.cpp
  launch.cpp
  launcher_run.cpp
  records.cpp
  registry/claim.cpp
  registry/entries.cpp
  registry/job_file.cpp
  registry/member.cpp
  registry/registry.cpp)
target_include_directories(hivekad_coordination PRIVATE
  ../../tensor/src ../averaging/src ../service/src)
target_link_libraries(hivekad_coordination PUBLIC hivekad::averaging hivekad::service)
