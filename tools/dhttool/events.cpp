// The commands for events: emit and listen.

#include <condition_variable>
#include <mutex>

#include <hivekad/errors.hpp>
#include <hivekad/events.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/signals.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/live_output.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

Option topic_option(std::string& topic) {
  return {"TOPIC", "", "The topic's name", into(topic, any_text)};
}

struct EmitEvent {
  std::string topic;
  ValueArgument value;
  EventsOptions settings;
  std::size_t subscribers = 0;
  Swarm swarm;

  Options options() {
    const Option subscribers_option = {
        "--subscribers", "N", "First wait until there are this many (0)",
        into(subscribers, [](std::string_view text) { return parse_count(text, 0, SIZE_MAX); })};
    return concat({{topic_option(topic)},
                   value.options(),
                   {subscribers_option, job_option(settings.job)},
                   swarm.options()});
  }

  Result<> run(Report& report) {
    if (auto sound = check_topic(topic); !sound) return sound;
    const auto payload = value.read();
    if (!payload) return payload.error();
    auto node = swarm.join();
    if (!node) return node.error();
    auto events = Events::start(*node, settings);
    if (!events) return events.error();
    auto count = events->wait_for_subscribers(topic, subscribers, {.timeout = swarm.time_left()});
    if (count) count = events->emit(topic, *payload);
    if (!count) return count.error();
    if (auto flushed = events->flush({.timeout = swarm.time_left()}); !flushed) return flushed;
    report.add({{"subscribers", *count}});
    if (!report.is_json()) print_line("delivered to " + count_of(*count, "subscriber"));
    return {};
  }
};

struct ListenToEvents {
  std::string topic;
  EventsOptions settings;
  LiveOutput output;
  Swarm swarm{kForever};

  Options options() {
    return concat({{topic_option(topic), job_option(settings.job)},
                   output.options("events"),
                   swarm.listening_options()});
  }

  void show(const Event& event, const Report& report) {
    if (report.is_json()) {
      return output.show({{"topic", event.topic},
                          {"payload", event.payload},
                          {"sender", event.sender.to_string()},
                          {"missed", event.missed}});
    }
    if (event.missed != 0) {
      print_notice("dhttool", fmt::format("missed {} from {}", count_of(event.missed, "event"),
                                          event.sender.to_string()));
    }
    print_value_on_one_line(event.payload);
    output.end_line();
  }

  Result<> listen(Node& node, const Report& report, const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any shown;
    EventsOptions options = settings;
    options.around_handlers = [&](const std::function<void()>& handle) {
      const std::lock_guard lock(mutex);
      output.gather(handle);
      if (output.is_over()) shown.notify_one();
    };
    auto events = Events::start(node, options);
    if (!events) return events.error();
    const auto subscribed = events->on(topic, [&](const Event& event) {
      if (!output.is_over()) show(event, report);
    });
    if (!subscribed) return subscribed.error();
    std::unique_lock lock(mutex);
    const bool is_over =
        shown.wait_for(lock, stop, swarm.time_left(), [&] { return output.is_over(); });
    return is_over || stop.stop_requested() ? output.outcome() : output.timed_out(swarm.timeout());
  }

  Result<> run(Report& report) {
    if (auto sound = check_topic(topic); !sound) return sound;
    Interruption interruption;
    auto node = swarm.join();
    if (!node) return node.error();
    // It unsubscribes first, so that no sender waits for it.
    Result<> outcome = listen(*node, report, interruption.catch_signals());
    interruption.pass_on();
    return outcome;
  }
};

}  // namespace

Command emit_command(Report& report) {
  return command_of<EmitEvent>("emit", "Send an event, and wait until its subscribers have it",
                               R"x(  dhttool emit checkpoints step-120.pt
  dhttool emit loss "{'step': 120, 'loss': 0.5}" --value-as literal --subscribers 2)x",
                               report);
}

Command listen_command(Report& report) {
  return command_of<ListenToEvents>(
      "listen", "Print a topic's events, one a line",
      R"(  dhttool listen checkpoints | while read -r file; do evaluate "$file"; done
  dhttool listen stop --count 1 --job run-17)",
      report);
}

}  // namespace hivekad::tools
